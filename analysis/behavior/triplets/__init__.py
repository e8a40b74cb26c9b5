"""Choices among three stimuli: their embedding, their RDMs, and how well a model predicts them."""

"""Whole studies to start from: the paper's release, and synthetic ones."""

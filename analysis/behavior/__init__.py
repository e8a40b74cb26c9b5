"""From tidy tables of answers to RDMs."""

"""From stimuli to an RDM for each layer of a network."""

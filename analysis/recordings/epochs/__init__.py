"""EEG and MEG in, patterns over time out: MNE's epochs, arrays, and finished RDMs for each time."""

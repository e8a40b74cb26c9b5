"""The sections `[prediction.*]`: traits and RDMs that are predicted for held-out stimuli."""

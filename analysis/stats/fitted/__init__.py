"""Models that are fitted on some stimuli and scored on the others."""

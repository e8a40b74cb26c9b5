"""The study's EEG and MEG sources: their time courses, clusters and latencies."""

"""A study goes in, and its results come out: tables, RDMs and maps."""

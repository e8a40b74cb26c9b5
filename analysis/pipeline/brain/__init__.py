"""The study's brain sources, from their patterns to their results."""

"""Simulated studies for every kind of claim that the report makes, with and without a planted effect."""

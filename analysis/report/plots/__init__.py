"""Figures, each drawn from a table or a map."""

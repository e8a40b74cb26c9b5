"""Measure how well a network tells whether two pictures show one person."""

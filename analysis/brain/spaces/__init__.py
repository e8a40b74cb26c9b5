"""Surfaces and volumes, and the searchlights on them."""

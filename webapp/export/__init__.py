"""Stored answers as tidy tables, under pseudonyms."""

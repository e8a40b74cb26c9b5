"""Prolific's API: studies, payment and sync."""

"""Entry, places, saving and review, with no Flask."""

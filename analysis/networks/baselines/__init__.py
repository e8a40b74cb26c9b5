"""Models that need no download and no torch: pixels, Gabor energy, colour, motion and landmarks."""

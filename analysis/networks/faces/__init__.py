"""Find one person's face in each frame of a clip, and align it."""

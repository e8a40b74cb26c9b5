"""Where and how the arithmetic runs: devices, progress, seeds, blocks and the cache."""

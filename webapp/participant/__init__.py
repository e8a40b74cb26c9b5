"""The worker's side of the server: entry, places, saving and completion."""

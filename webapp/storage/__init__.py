"""The database, its migrations and backups, and the keys."""

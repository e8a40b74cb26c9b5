"""The study server and the command line."""

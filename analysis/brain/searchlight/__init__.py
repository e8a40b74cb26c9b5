"""RDMs, maps and tests in every searchlight."""

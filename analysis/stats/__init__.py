"""Statistics on RDMs."""

"""The Redis that the service runs for itself, and backups of any Redis."""

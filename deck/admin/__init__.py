"""The owner's tasks: backups, keys, retention, export and erasure, and `deck doctor`."""

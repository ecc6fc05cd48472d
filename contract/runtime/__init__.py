"""What the daemon and the worker both need as processes: logs, TLS, folders and extras."""

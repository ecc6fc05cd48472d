"""The worker as a child process of the daemon."""

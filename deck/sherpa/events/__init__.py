"""A user's events and sessions."""

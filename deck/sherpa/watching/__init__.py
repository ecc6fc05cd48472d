"""Watched folders: files become memories as they arrive."""

"""Calling targets: retries, fallback, deadlines, cost caps and masking."""

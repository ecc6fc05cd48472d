"""Cleaning and cutting text, and telling its language."""

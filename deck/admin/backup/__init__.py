"""Backups: one encrypted file that holds all that a DECK needs."""

"""Hearing who speaks when. The daemon groups the voices and labels the transcript."""

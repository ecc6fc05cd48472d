"""Decoding, cutting and encoding audio, and writing transcripts as subtitles."""

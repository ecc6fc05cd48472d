"""ASR_ENGINE: speech to text."""

"""Text to speech, on Piper."""

"""TTS_ENGINE: text to speech."""

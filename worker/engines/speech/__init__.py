"""ASR_ENGINE on Whisper."""

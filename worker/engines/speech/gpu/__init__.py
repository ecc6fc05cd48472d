"""Whisper on torch, for a GPU."""

WEIGHTS_FILE = "weights.safetensors"

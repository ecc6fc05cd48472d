"""The commands under `deck memory`, and `deck ask`."""

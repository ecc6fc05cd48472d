"""IMAGE_GEN: pictures from a description."""

"""Image generation with diffusers."""

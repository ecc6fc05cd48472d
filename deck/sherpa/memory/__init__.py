"""A user's memories: keeping, searching and forgetting them."""

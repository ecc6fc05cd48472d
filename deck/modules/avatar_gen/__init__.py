"""AVATAR_GEN: a person's avatar, from a photo, their initials or a prompt."""

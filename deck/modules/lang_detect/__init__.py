"""LANG_DETECT: the language of a text."""

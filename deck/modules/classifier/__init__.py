"""CLASSIFIER: the label that fits a text."""

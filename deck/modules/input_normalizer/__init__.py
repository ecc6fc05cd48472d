"""INPUT_NORMALIZER: a document as clean text."""

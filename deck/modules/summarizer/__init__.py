"""SUMMARIZER: a text's summary and key points."""

"""OUTPUT_ADAPTER: JSON as YAML, CSV or Markdown."""

"""FIELD_EXTRACTOR: an invoice's fields, or those of any schema."""

"""OCR_CORE: the text of scans and pictures."""

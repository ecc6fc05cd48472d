"""PDF_SCANNER: a searchable PDF from scans."""

"""Opening PDFs, images, office files, HTML and mail."""

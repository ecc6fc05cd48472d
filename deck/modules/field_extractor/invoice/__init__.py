"""Invoices and receipts, read with no language model. `reading.read` is the way in."""

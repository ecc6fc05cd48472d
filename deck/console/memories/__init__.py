"""The pages where people use their notes, recordings, documents and invoices."""

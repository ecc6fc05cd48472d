"""File formats, and nothing more. No module's rules live here."""

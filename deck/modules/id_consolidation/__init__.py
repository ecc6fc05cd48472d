"""ID_CONSOLIDATION: which records are of one person."""

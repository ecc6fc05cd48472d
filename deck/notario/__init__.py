"""NOTARIO: seals audited requests into a signed Merkle log, proves them and verifies them."""

"""Metrics, spans and log lines, all made from the steps that the ledger is given."""

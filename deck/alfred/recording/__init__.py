"""What a request leaves behind: its ledger columns, its result and its replay."""

"""One folder for each module. Its `work.py` has the steps that DECK runs for it."""

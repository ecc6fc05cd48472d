"""One folder for each engine, and what the engines share."""

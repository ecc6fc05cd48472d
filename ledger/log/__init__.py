"""The log of steps: writing it, reading it, and the leases and spending of running requests."""

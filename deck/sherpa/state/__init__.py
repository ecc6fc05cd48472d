"""A user's state and advice, which follow from their events and a playbook."""

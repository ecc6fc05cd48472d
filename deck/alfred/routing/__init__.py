"""Which targets may run a request, in what order, and how healthy each is."""

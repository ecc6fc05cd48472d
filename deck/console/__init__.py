"""The web console: pages rendered on the server, over the code that the HTTP API uses."""

"""The OpenAPI document, which FastAPI makes from the routes and their models."""

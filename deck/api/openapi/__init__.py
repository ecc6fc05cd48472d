"""The OpenAPI document, made on first request from the routes' models and `operations.yaml`."""

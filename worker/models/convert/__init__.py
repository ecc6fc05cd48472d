"""Downloading and converting a model, in a process that `worker.models.store` starts."""

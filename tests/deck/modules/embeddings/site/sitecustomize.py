"""Gives a worker that has this folder on its path an engine that one text makes fail."""

from contract.modules.embeddings import EMBEDDINGS

object.__setattr__(EMBEDDINGS, "engine", "tests.deck.modules.embeddings.fragile:FragileEmbedder")

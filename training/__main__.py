"""`python -m training` writes both models again. Run it after changing texts or features."""

from functools import partial

from sentence_transformers import SentenceTransformer

from contract.modules.embeddings import DEFAULT_EMBEDDING_MODEL
from training import acts, glossary

embed = partial(SentenceTransformer(DEFAULT_EMBEDDING_MODEL).encode, normalize_embeddings=True)
acts.train(embed)
glossary.train(embed)

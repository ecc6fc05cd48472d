"""The limits on batches of texts, for each device. Sizes are in tokens."""

import math

from worker.engines.batcher import BatchLimits
from worker.settings import Device

# With more, one text would have too few of a large machine's cores.
_MOST_LANES = 4
# A few calls of the model, into which its encoder sorts the texts by length.
_GPU_TOKENS = 49_152


def embedding_limits(device: Device, threads: int, converted: bool) -> BatchLimits:
    """Running several batches at once, each on its own threads, is faster than one batch on all of
    them."""
    if device == "cuda":
        return BatchLimits(most_size=_GPU_TOKENS, call_size=_GPU_TOKENS)
    # sentence-transformers' tokenizer cannot be shared between threads.
    each = math.ceil(threads / _MOST_LANES) if converted else threads
    return BatchLimits(
        512 * each, lanes=threads // each, least_size=192 * each, call_size=24 * each
    )

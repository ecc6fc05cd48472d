"""How a device's time is shared out among batches of texts. Sizes are tokens."""

import math

from worker.engines.batcher import Pace
from worker.settings import Device

# With more, one text would have too few of a large machine's cores.
_MOST_LANES = 4
# A few calls of the model, into which its encoder sorts the texts by length.
_GPU_TOKENS = 49_152


def embedding_pace(device: Device, threads: int, converted: bool) -> Pace:
    """Whole batches side by side beat threads that meet after each step of one batch."""
    if device == "cuda":
        return Pace(most_size=_GPU_TOKENS, call_size=_GPU_TOKENS)
    # sentence-transformers' tokenizer cannot be shared between threads.
    each = math.ceil(threads / _MOST_LANES) if converted else threads
    return Pace(512 * each, lanes=threads // each, least_size=192 * each, call_size=24 * each)

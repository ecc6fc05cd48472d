"""Which language a text is in, by py3langid's model."""

import asyncio
import math
import re
import threading
from functools import cache

from py3langid.langid import MODEL_FILE, LanguageIdentifier

from contract.errors import BadInput
from contract.languages import language_code
from contract.modules.lang_detect import Detection
from media.text.clean import cleaned
from media.text.spacing import UNSPACED

FEWEST_LETTERS = 12
LEAST_CONFIDENCE = 0.5
IDLE_UNLOAD_S = 120

_NO_LANGUAGE = "zxx"
# Aragonese, Extremaduran, Nigerian Pidgin and Wu are seldom written, and take a large share of
# short Spanish, English and Chinese texts.
_ONLY_IF_ASKED = {"an", "ext", "pcm", "wuu"}
_SAMPLES, _SAMPLE_CHARACTERS = 10, 600
_ADDRESS = re.compile(r"\S*(?:://|www\.|@)\S*")
_loading = threading.Lock()
_unloading: asyncio.TimerHandle | None = None


@cache
def _model() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(MODEL_FILE)


def unload_when_idle() -> None:
    """The model takes 75 MB. Each call, from the event loop, starts the wait again."""
    global _unloading
    if _unloading:
        _unloading.cancel()
    _unloading = asyncio.get_running_loop().call_later(IDLE_UNLOAD_S, _model.cache_clear)


def scores(text: str) -> dict[str, float]:
    """Log-likelihoods, best first. Over the root of the length, as py3langid calibrates them."""
    with _loading:
        model = _model()
    scale = math.sqrt(len(text.encode()) or 1)
    return {code: score / scale for code, score in model.rank(text)}


def detect(text: str, among: list[str]) -> Detection:
    sample = _sample(text)
    known = scores(sample)
    wanted = {each if each in known else language_code(each) for each in among}
    if not wanted <= set(known):
        raise BadInput("payload.options.languages has a code that LANG_DETECT does not know")
    allowed = (wanted or set(known) - _ONLY_IF_ASKED) | {_NO_LANGUAGE}
    top = max(known.values())
    ranked = [(code, math.exp(score - top)) for code, score in known.items() if code in allowed]
    total = sum(share for _, share in ranked) or 1
    shares = {code: round(share / total, 4) for code, share in ranked[:3]}
    best = ranked[0][0]
    letters = sum(map(str.isalpha, sample)) + 2 * len(re.findall(f"[{UNSPACED}]", sample))
    is_sure = letters >= FEWEST_LETTERS and shares[best] >= LEAST_CONFIDENCE
    likely = {code: share for code, share in shares.items() if share and code != _NO_LANGUAGE}
    if is_sure and best in likely:
        return Detection(language=best, confidence=likely[best], candidates=likely)
    return Detection(language=None, confidence=None, candidates=likely if letters else {})


def _sample(text: str) -> str:
    """A long text is read at several places, since its start may be a header or a quotation."""
    step = max(len(text) // _SAMPLES, _SAMPLE_CHARACTERS)
    parts = (text[start : start + _SAMPLE_CHARACTERS] for start in range(0, len(text), step))
    words = cleaned("".join(parts)).split()
    return " ".join(word for word in words if not _ADDRESS.match(word))

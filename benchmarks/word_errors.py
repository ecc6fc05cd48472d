"""The speech sets, and word error rates over them."""

import json
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

import jiwer
import numpy as np

SHORT_SETS = ("speech_en", "speech_es", "speech_fleurs_opus")
LONG_SET = "speech_long"
RESAMPLES = 10_000


@dataclass(frozen=True)
class Clip:
    path: Path
    language: str
    text: str


def read_clips(data: Path, *sets: str) -> list[Clip]:
    return [
        Clip(data / name / entry["file"], entry["lang"], entry["text"])
        for name in sets
        for entry in map(json.loads, (data / name / "manifest.jsonl").read_bytes().splitlines())
    ]


def spread(clips: list[Clip], count: int | None) -> list[Clip]:
    """Evenly spaced, so that each set has its share."""
    count = min(count or len(clips), len(clips))
    return [clips[(2 * index + 1) * len(clips) // (2 * count)] for index in range(count)]


def words(text: str) -> list[str]:
    plain = unicodedata.normalize("NFC", text).lower().replace("\u2019", "'")
    return re.findall(r"\w+(?:'\w+)*", plain)


def word_errors(said: str, heard: str) -> int:
    edits = jiwer.process_words(" ".join(words(said)), " ".join(words(heard)))
    return edits.substitutions + edits.deletions + edits.insertions


def compare(texts: list[tuple[str, str, str]]) -> dict:
    """Takes, for each clip, what was said, what the peer heard and what DECK heard."""
    sizes = np.array([len(words(said)) for said, _, _ in texts])
    peer = np.array([word_errors(said, heard) for said, heard, _ in texts])
    deck = np.array([word_errors(said, heard) for said, _, heard in texts])
    draws = np.random.default_rng(0).integers(len(texts), size=(RESAMPLES, len(texts)))
    gaps = 100 * (deck - peer)[draws].sum(axis=1) / sizes[draws].sum(axis=1)
    return {
        "clips": len(texts),
        "words": int(sizes.sum()),
        "peer_wer_percent": round(100 * peer.sum() / sizes.sum(), 2),
        "deck_wer_percent": round(100 * deck.sum() / sizes.sum(), 2),
        "gap_points": round(100 * (deck - peer).sum() / sizes.sum(), 2),
        "gap_95_interval": np.percentile(gaps, [2.5, 97.5]).round(2).tolist(),
    }

"""The STS benchmark's pairs of sentences."""

import csv
from pathlib import Path

import numpy as np

LANGUAGES = ("en", "es")


def read_pairs(data: Path, language: str) -> tuple[list[str], list[float]]:
    """The sentences, each pair's two in a row, and each pair's score."""
    with (data / "stsb" / f"{language}.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    texts = [row[column] for row in rows for column in ("sentence1", "sentence2")]
    return texts, [float(row["score"]) for row in rows]


def cosines(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
    return (first * second).sum(axis=1) / lengths

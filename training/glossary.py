"""CLASSIFIER's glossary. A line of `labels.txt` is an entry's names, and then some of its texts."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from deck.modules.classifier.glossary import VECTORS_FILE, Array, unit


def train(embed: Callable[[list[str]], Array]) -> None:
    lines = Path(__file__).with_name("labels.txt").read_text(encoding="utf-8").splitlines()
    entries = [line.split("|") for line in lines]
    names = [each[0].split(", ") for each in entries]
    centres = unit(np.stack([embed(each[1:]).sum(axis=0) for each in entries]))
    np.savez_compressed(
        VECTORS_FILE,
        names=embed([name for each in names for name in each]).astype(np.float16),
        entries=np.repeat(np.arange(len(names)), [len(each) for each in names]),
        written=[each[0] for each in entries],
        centres=centres.astype(np.float16),
    )

"""How well a text fits each label, from the vectors of the label's phrases and examples."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from deck.modules.classifier.glossary import Array, Glossary, unit, word_stems
from deck.modules.classifier.taxonomy import Label

# These turn the default model's cosines into probabilities that match how often it is right.
_TEMPERATURE = 0.055
_FIT_OWN, _FIT_ANY, _FIT_BASE = 18, -9, 0.7
_MENTION = 0.2
_NAME_RIDGE, _EXAMPLE_RIDGE = 10, 3


class Scores(NamedTuple):
    labels: list[tuple[Label, float]]
    """Each with its probability, the likeliest first."""
    none: float | None
    """The probability that no label fits, which needs the glossary. All add up to 1."""


@dataclass(frozen=True)
class Scorer:
    """For one text. The vectors must have length 1."""

    text: str
    point: Array
    vectors: Mapping[str, Array]
    glossary: Glossary | None

    def scores(self, labels: list[Label]) -> Scores:
        """A label such as "other" wins when no other fits."""
        others = [label for label in labels if label.is_catch_all and self.glossary][:1]
        named = [label for label in labels if label not in others] or labels
        phrases = [np.stack([self.vectors[each] for each in label.phrases()]) for label in named]
        examples = [np.array([self.vectors[each] for each in label.examples]) for label in named]
        mentions = np.array([self._mentions(*pair) for pair in zip(named, phrases, strict=True)])
        none = None
        if self.glossary:
            phrases = [self.glossary.as_texts(own) for own in phrases]
            own = _by_name(self.point[None], phrases)[0] + mentions
            taught = [_by_examples(self.point, each) for each in examples if len(each)]
            none = _none_fits(max([*own, *taught]), self.glossary.best_cosine(self.point))
        shares = _shares(self.point, phrases, examples, mentions) * (1 - (none or 0))
        pairs = list(zip(named, shares.tolist(), strict=True))
        if len(named) < len(labels):
            pairs, none = [*pairs, (others[0], none or 0)], 0
        return Scores(sorted(pairs, key=lambda pair: -pair[1]), none)

    def _mentions(self, label: Label, phrases: Array) -> float:
        """A text that has a label's word is likely its, though dates may dominate its vector."""
        said, own = self._stems, word_stems(" ".join(label.phrases()))
        synonyms = self.glossary.synonyms(phrases) if self.glossary else {}
        found = len(said & own) / math.sqrt(len(own) or 1)
        found += sum(synonyms.get(stem, 0) for stem in said)
        return _MENTION * found / math.sqrt(len(said) + 3)

    @cached_property
    def _stems(self) -> frozenset[str]:
        return word_stems(self.text)


def _none_fits(to_a_label: float, to_any_entry: float) -> float:
    """No label fits a text that is far from them all, the more so if it is near something else."""
    return 1 / (1 + math.exp(_FIT_OWN * to_a_label + _FIT_ANY * to_any_entry + _FIT_BASE))


def _shares(text: Array, phrases: list[Array], examples: list[Array], mentions: Array) -> Array:
    centres = unit(np.stack([own.sum(axis=0) for own in phrases]))
    scores = _by_name(text[None], phrases, _whitening(centres, _NAME_RIDGE))[0] + mentions
    if taught := [own for own in examples if len(own)]:
        weight = _weight_of_names(phrases, examples)
        whitened = _whitening(np.concatenate([centres, *taught]), _EXAMPLE_RIDGE)
        point = whitened(text)
        for index, own in enumerate(examples):
            if len(own):
                learnt = _by_examples(point, whitened(own))
                scores[index] = weight * scores[index] + (1 - weight) * learnt
    odds = np.exp((scores - scores.max()) / _TEMPERATURE)
    shares: Array = odds / odds.sum()
    return shares


def _whitening(samples: Array, ridge: float) -> Callable[[Array], Array]:
    """Damps the directions that the samples share, since those tell no label from another."""
    _, spread, axes = np.linalg.svd(samples, full_matrices=False)
    damping = 1 - 1 / np.sqrt(1 + spread**2 / ridge)
    return lambda vectors: unit(vectors - (vectors @ axes.T * damping) @ axes)


def _by_name(texts: Array, phrases: list[Array], seen: Callable[[Array], Array] = unit) -> Array:
    points = seen(texts)
    return np.stack([(points @ seen(own).T).max(axis=1) for own in phrases], axis=1)


def _by_examples(text: Array, examples: Array) -> float:
    """Uses the examples' centre, which suits a broad topic, and the nearest, for a narrow one."""
    return float(text @ unit(examples.sum(axis=0)) + (examples @ text).max()) / 2


def _weight_of_names(phrases: list[Array], examples: list[Array]) -> float:
    """Names count as far as they beat chance on the examples, so that `A` and `B` do no harm."""
    truth = np.repeat(np.arange(len(examples)), [len(own) for own in examples])
    guessed = _by_name(np.concatenate([own for own in examples if len(own)]), phrases).argmax(
        axis=1
    )
    by_chance = len(truth) / len(phrases)
    trust = max(0, float((guessed == truth).sum()) - by_chance) / (len(truth) - by_chance + 1)
    return trust * (0.65 + 0.7 / (by_chance + 1))

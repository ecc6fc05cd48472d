"""How well a text fits each label, from the vectors of the label's phrases and examples."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from deck.modules.classifier.taxonomy import Label

Array = NDArray[np.float64]

# Turns the default model's cosines into shares that roughly match how often it is right.
_TEMPERATURE = 0.05
_NAME_RIDGE, _EXAMPLE_RIDGE = 10, 3


def shares(text: Array, labels: list[Label], vectors: Mapping[str, Array]) -> list[float]:
    """Each label's probability. The vectors must have length 1."""
    phrases = [np.stack([vectors[each] for each in label.phrases()]) for label in labels]
    examples = [np.array([vectors[each] for each in label.examples]) for label in labels]
    centres = _unit(np.stack([own.sum(axis=0) for own in phrases]))
    scores = _by_name(text[None], phrases, _whitening(centres, _NAME_RIDGE))[0]
    if taught := [own for own in examples if len(own)]:
        weight = _weight_of_names(phrases, examples)
        whitened = _whitening(np.concatenate([centres, *taught]), _EXAMPLE_RIDGE)
        point = whitened(text)
        for index, own in enumerate(examples):
            if len(own):
                learnt = _by_examples(point, whitened(own))
                scores[index] = weight * scores[index] + (1 - weight) * learnt
    odds = np.exp((scores - scores.max()) / _TEMPERATURE)
    return [float(each) for each in odds / odds.sum()]


def _unit(vectors: Array) -> Array:
    scaled: Array = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12)
    return scaled


def _whitening(samples: Array, ridge: float) -> Callable[[Array], Array]:
    """Damps the directions that the samples share, since those tell no label from another."""
    _, spread, axes = np.linalg.svd(samples, full_matrices=False)
    damping = 1 - 1 / np.sqrt(1 + spread**2 / ridge)
    return lambda vectors: _unit(vectors - (vectors @ axes.T * damping) @ axes)


def _by_name(texts: Array, phrases: list[Array], seen: Callable[[Array], Array] = _unit) -> Array:
    points = seen(texts)
    return np.stack([(points @ seen(own).T).max(axis=1) for own in phrases], axis=1)


def _by_examples(text: Array, examples: Array) -> float:
    """Uses the examples' centre, which suits a broad topic, and the nearest, for a narrow one."""
    return float(text @ _unit(examples.sum(axis=0)) + (examples @ text).max()) / 2


def _weight_of_names(phrases: list[Array], examples: list[Array]) -> float:
    """Names count as far as they beat chance on the examples, so that `A` and `B` do no harm."""
    truth = np.repeat(np.arange(len(examples)), [len(own) for own in examples])
    guessed = _by_name(np.concatenate([own for own in examples if len(own)]), phrases).argmax(
        axis=1
    )
    by_chance = len(truth) / len(phrases)
    trust = max(0, float((guessed == truth).sum()) - by_chance) / (len(truth) - by_chance + 1)
    return trust * (0.65 + 0.7 / (by_chance + 1))

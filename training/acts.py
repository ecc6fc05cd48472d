"""TASK_EXTRACTOR's model: logistic regression on a clause's grammar, with and without meaning."""

import random
import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import MultiLabelBinarizer

from deck.modules.people import People
from deck.modules.task_extractor.acts import WEIGHTS_FILE, Act, Array
from deck.modules.task_extractor.grammar import features, tokens, without_openers

# Both were chosen by cross-validation.
_MEANING_SCALE, _INVERSE_PENALTY = 6, 0.5
# An embedding also tells a clause's subject matter, which misleads. So the two models are averaged.
_GRAMMAR_SHARE = 0.35
_SLOT, _FILLS = re.compile(r"\{\w+\}"), 9


def examples() -> Iterator[tuple[str, Act]]:
    """A file has a heading for each act, such as `# promise`, and then one clause a line.

    A clause may have slots, which are filled from the lines under a heading such as `# {name}`.
    The same words then stand in tasks and in other clauses, so that the model learns the frame.
    """
    for file in sorted(Path(__file__).with_name("tasks").glob("*.txt")):
        written = f"\n{file.read_text(encoding='utf-8')}".split("\n# ")[1:]
        sections = {each.splitlines()[0]: each.splitlines()[1:] for each in written}
        for act in Act:
            for frame in sections.get(act, []):
                yield from ((without_openers(each), act) for each in _filled(frame, sections))


def _filled(frame: str, fillers: dict[str, list[str]]) -> list[str]:
    if whole := fillers.get(frame.rstrip(".")):
        clauses = [f"{each}." for each in whole]
    else:
        draw = random.Random(frame)  # noqa: S311
        drawn = (
            _SLOT.sub(lambda slot: draw.choice(fillers[slot[0]]), frame) for _ in range(_FILLS)
        )
        clauses = list(dict.fromkeys(drawn))
    return [each[0].upper() + each[1:] for each in clauses]


def train(embed: Callable[[list[str]], Array]) -> None:
    texts, acts = zip(*examples(), strict=True)
    found = [features(tokens(text, People())) for text in texts]
    counts = Counter(name for each in found for name in each)
    names = sorted(name for name, count in counts.items() if count > 1)
    grammar = MultiLabelBinarizer(classes=names, sparse_output=True).fit_transform(
        [{name for name in each if counts[name] > 1} for each in found]
    )
    truth = [list(Act).index(act) for act in acts]

    def fitted(inputs: sparse.csr_matrix) -> Array:
        model = LogisticRegression(C=_INVERSE_PENALTY, max_iter=1000).fit(inputs, truth)
        return np.vstack([model.coef_.T, model.intercept_]).astype(np.float16)

    vectors = embed(list(texts))
    both = fitted(sparse.hstack([vectors * _MEANING_SCALE, grammar]).tocsr())
    meaning, beside_it = np.split(both, [vectors.shape[1]])
    alone = fitted(grammar)
    np.savez_compressed(
        WEIGHTS_FILE,
        features=names,
        grammar_alone=alone,
        grammar=(1 - _GRAMMAR_SHARE) * beside_it + _GRAMMAR_SHARE * alone,
        meaning=(1 - _GRAMMAR_SHARE) * meaning * _MEANING_SCALE,
    )

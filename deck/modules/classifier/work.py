"""CLASSIFIER: the label whose embedding is nearest, or the one that a language model picks."""

import asyncio
import json
from typing import Any

import numpy as np

from contract.base import Notice
from contract.boundary import clean_text
from contract.errors import BadInput, InvalidOutput, LimitExceeded
from contract.languages import language_code
from contract.modules.classifier import Classification, ClassifierOptions
from contract.modules.embeddings import DEFAULT_EMBEDDING_MODEL, EMBEDDINGS, Vectors, same_model
from contract.request import Location, Request
from deck.alfred.intake import Content
from deck.alfred.outcome import Outcome
from deck.alfred.recording import replay
from deck.alfred.run import Run
from deck.alfred.steps import Steps
from deck.config.schema import Config
from deck.modules.classifier import default_labels
from deck.modules.classifier.glossary import glossary
from deck.modules.classifier.scores import Scorer
from deck.modules.classifier.taxonomy import Label, add_examples, read_labels
from deck.modules.summarizer.extractive import key_sentences, topics
from deck.modules.text_work import PART_WORDS, TextWork

_MOST_TAGS, _MOST_SCORES = 5, 10
_LONGEST_TEXT = 6 * PART_WORDS
_KEY_SENTENCES = 15
_EXAMPLE_CHARACTERS_IN_A_PROMPT = 4000
_INSTRUCTION = (
    "In `category`, give the one of these that fits it best. In `subcategory`, give the best of "
    f"that category's own, or null. In `tags`, give up to {_MOST_TAGS} keywords of the text. "
    "Categories: "
)


class ClassifierWork(TextWork[ClassifierOptions]):
    def __init__(self, request: Request, options: ClassifierOptions, config: Config) -> None:
        super().__init__(request, options, config)
        self._context = request.context
        self._warnings: list[Notice] = []

    async def check(self, content: Content) -> None:
        await super().check(content)
        await asyncio.to_thread(self._read_labels)

    async def prepare(self) -> None:
        if len(self.text) > _LONGEST_TEXT:
            chosen = await asyncio.to_thread(key_sentences, self.text, _KEY_SENTENCES)
            self.text = "\n".join(chosen)
            self._warn("TEXT_CONDENSED", "The text is long, so its key sentences were classified")

    def _warn(self, code: str, message: str) -> None:
        self._warnings.append(Notice(code=code, message=message))

    def _datasets(self, kind: str) -> list[Any]:
        return [each.contenido for each in self._context.datasets if each.tipo == kind]

    def _read_labels(self) -> None:
        given = self.options.labels
        labels = read_labels(self._datasets("vocabulary") if given is None else [given])
        if strays := add_examples(labels, self._datasets("examples")):
            self._warn("EXAMPLES_IGNORED", f"{strays} of the examples have none of the labels")
        if not labels and given is None:
            language = language_code(self._context.lang or self._context.ambiente.locale or "")
            own = default_labels.SPANISH if language == "es" else default_labels.ENGLISH
            labels = read_labels([own])
            self._warn("DEFAULT_LABELS", "The request has no labels, so DECK's own were used")
        if len(labels) < 2:
            raise BadInput("CLASSIFIER needs two labels or more", code="TOO_FEW_LABELS")
        self._labels = labels
        texts = (text for label in labels for text in (*label.phrases(), *label.examples))
        self._texts = list(dict.fromkeys(texts))
        if len(self._texts) > (most := self.limits.texts_per_call):
            raise LimitExceeded(
                f"Labels, descriptions and examples are over the limit of {most} "
                "(limits.texts_per_call)"
            )

    async def by_own_method(self, run: Run, steps: Steps) -> Outcome:
        text = (await steps.child(EMBEDDINGS, "text", self.text)).as_(Vectors)
        known = await self._label_vectors(run, steps, text.space)
        if (known.space, known.dimensions) != (text.space, text.dimensions):
            raise InvalidOutput("The text and the labels were embedded by different models")
        result = await steps.compute(lambda: self._nearest(text, known), model="nearest label")
        if result.fits is False:
            self._warn("NO_LABEL_FITS", "No label fits the text, so `category` is only the nearest")
        outcome = steps.outcome(result, result.confidence, self._warnings)
        # Averaging reads all of a long text, which is what a classifier wants.
        warnings = outcome.origin.warnings
        outcome.origin.warnings = [each for each in warnings if each.code != "TEXT_AVERAGED"]
        return outcome

    async def _label_vectors(self, run: Run, steps: Steps, space: str) -> Vectors:
        """Cached for this user like a replay, since the same labels come with many texts."""
        options, storage = {"model": space}, run.request.storage
        child = run.child(EMBEDDINGS, options=options)
        key = replay.fingerprint(child, self._texts, child.latest_plan.handling.pii_filter)
        locations = {storage.input_location, storage.output_location}
        may_keep = run.services.config.replay and locations == {Location.INTERNAL}
        if may_keep and (stored := (await replay.stored_answers(child, [key])).get(key)):
            run.step("ROUTE", "SUCCESS", detail={"labels_embedded_in": stored.trace_id})
            return stored.outcome.as_(Vectors)
        outcome = await steps.child(EMBEDDINGS, "structured", self._texts, options)
        if may_keep:
            data = outcome.data.model_dump_json().encode()
            blob, _ = await run.store(
                f"intermediate/{run.journal.trace_id}", data, Location.INTERNAL
            )
            replay.keep(run, key, blob.ref, outcome.origin)
        return outcome.as_(Vectors)

    def _nearest(self, text: Vectors, known: Vectors) -> Classification:
        point = np.array(text.embeddings[0])
        vectors = dict(zip(self._texts, np.array(known.embeddings), strict=True))
        common = glossary() if same_model(text.space, DEFAULT_EMBEDDING_MODEL) else None
        scorer = Scorer(self.text, point, vectors, common)
        found = scorer.scores(self._labels)
        best = found.labels[:_MOST_SCORES]
        scores, winner = {label.name: round(share, 4) for label, share in best}, best[0][0]
        return Classification(
            category=winner.name,
            confidence=scores[winner.name],
            fits=None if found.none is None else found.none < 0.5,
            subcategory=scorer.scores(winner.children).labels[0][0].name
            if winner.children
            else None,
            tags=topics(self.text, _MOST_TAGS),
            scores=scores,
            method="embeddings",
        )

    async def by_language_model(self, run: Run, steps: Steps) -> Outcome:
        below = {label.name: [child.name for child in label.children] for label in self._labels}
        fields = {
            "category": {"type": "string", "enum": list(below)},
            "subcategory": {"type": ["string", "null"]},
            "tags": {"type": "array", "items": {"type": "string"}},
        }
        room = _EXAMPLE_CHARACTERS_IN_A_PROMPT // len(below)
        listed = json.dumps([_listed(label, room) for label in self._labels], ensure_ascii=False)
        # The labels and examples are already in the instruction, so leave their datasets out.
        rest = [
            each for each in self._context.datasets if each.tipo not in ("vocabulary", "examples")
        ]
        context = self._context.model_copy(update={"datasets": rest})
        answer = await self.ask(steps, _INSTRUCTION + listed, self.text, fields, context)
        category, subcategory = answer["category"], answer["subcategory"]
        result = Classification(
            category=category,
            confidence=None,
            subcategory=subcategory if subcategory in below[category] else None,
            tags=[clean_text(tag) for tag in answer["tags"][:_MOST_TAGS]],
            scores={},
            method="language_model",
        )
        return steps.outcome(result, warnings=self._warnings)


def _listed(label: Label, room: int) -> dict[str, Any]:
    examples = []
    for example in label.examples:
        if room > 0:
            examples.append(example[:300])
            room -= len(examples[-1])
    entry = {
        "name": label.name,
        "description": label.description,
        "subcategories": [_listed(child, 0) for child in label.children],
        "examples": examples,
    }
    return {name: value for name, value in entry.items() if value}

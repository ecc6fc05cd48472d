"""SUMMARIZER. A language model reads a long text in parts, and then its own notes on them."""

from contract.boundary import clean_text
from contract.modules.summarizer import Summary, SummaryOptions
from deck.alfred.outcome import Outcome
from deck.alfred.run import Run
from deck.alfred.steps import Steps
from deck.modules.summarizer.extractive import as_paragraph, key_sentences, mail_sentences
from deck.modules.text_work import PART_WORDS, TextWork
from deck.requests import Json
from media.text.passages import passages

_INSTRUCTION = (
    "In `summary`, summarize it in at most {max_sentences} sentences. In `key_points`, list at "
    "most {max_key_points} short points. Keep names, figures and dates as they are, and add "
    "nothing. Write in the text's own language, unless told otherwise."
)
_FIELDS = {
    "summary": {"type": "string", "minLength": 1},
    "key_points": {"type": "array", "items": {"type": "string"}},
}


class SummaryWork(TextWork[SummaryOptions]):
    async def by_own_method(self, run: Run, steps: Steps) -> Outcome:
        return steps.outcome(await steps.compute(self._extract, model="extractive"))

    def _extract(self) -> Summary:
        summary = as_paragraph(self._key_sentences(self.options.max_sentences))
        points = self._key_sentences(self.options.max_key_points)
        return Summary(summary=summary, key_points=points, method="extractive")

    def _key_sentences(self, most: int) -> list[str]:
        if self.document.format == "email" and self.document.text:
            body, *attached = self.document.prose_parts()
            return mail_sentences(body, "\n".join(attached), most)
        return key_sentences(self.text, most)

    async def by_language_model(self, run: Run, steps: Steps) -> Outcome:
        instruction, text = _INSTRUCTION.format(**self.options.model_dump()), self.text
        while len(answers := await self.ask_in_parts(steps, instruction, text, _FIELDS)) > 1:
            text = "\n\n".join(_notes(answer) for _, answer in answers)
        _, answer = answers[0]
        points = [clean_text(point).strip() for point in answer["key_points"]]
        summary = Summary(
            summary=clean_text(answer["summary"]).strip(),
            key_points=list(filter(None, points))[: self.options.max_key_points],
            method="language_model",
        )
        return steps.outcome(summary)


def _notes(answer: Json) -> str:
    """Shorter than a part however much the model says, so that the rounds come to an end."""
    notes = clean_text("\n".join([answer["summary"], *answer["key_points"]]))
    first = passages(notes, PART_WORDS // 3)[:1]
    return first[0].of(notes) if first else "…"

"""LANG_DETECT: runs `media.text.language_id` inside DECK."""

from contract.base import Notice
from contract.modules.lang_detect import DetectionOptions
from deck.alfred.intake import Content
from deck.alfred.outcome import Outcome
from deck.alfred.run import Run
from deck.alfred.steps import Steps
from deck.alfred.work import Work
from deck.modules.reading import read_text
from media.text import language_id

_UNSURE = Notice(code="LANGUAGE_UNSURE", message="The text is too short or too mixed to tell")


class LanguageWork(Work[DetectionOptions]):
    async def check(self, content: Content) -> None:
        content.check_size(self.limits, "document_mb")

    async def do(self, run: Run, content: Content) -> Outcome:
        language_id.unload_when_idle()
        steps, among = Steps(run), self.options.languages
        text = await read_text(steps, content, self.limits)
        found = await steps.compute(lambda: language_id.detect(text, among), model="py3langid")
        return steps.outcome(found, found.confidence, [] if found.language else [_UNSURE])

"""IMG_PREPROCESS: each page is a job, and several are joined into one TIFF."""

from contract.modules.img_preprocess import ImageOptions, PreparedImage
from deck.alfred.intake import Content
from deck.alfred.outcome import Outcome
from deck.alfred.run import Run
from deck.alfred.steps import Steps
from deck.alfred.work import Work
from deck.modules.img_preprocess.merging import tiff_of
from deck.modules.page_work import Document


class PreprocessWork(Work[ImageOptions]):
    parses_files = True

    async def check(self, content: Content) -> None:
        self._document = await Document.checked(content, self.limits, may_be_pdf=False)

    async def do(self, run: Run, content: Content) -> Outcome:
        steps, document = Steps(run), self._document
        done = await document.send(steps, list(range(document.count)))
        if document.failures:
            raise document.failures[0]
        parts = [each.as_(PreparedImage) for each in done.values()]
        return steps.outcome(await document.parser.run(tiff_of, parts) if parts[1:] else parts[0])

"""OCR_CORE: choosing the pages that need OCR, and sending them."""

from contract.modules.ocr_core import OcrOptions, Page, Reading
from deck.alfred.intake import Content
from deck.alfred.outcome import Outcome
from deck.alfred.run import Run
from deck.alfred.steps import Steps
from deck.alfred.work import Work
from deck.modules.ocr_core.merging import merged_pages
from deck.modules.page_work import Document, in_groups
from media.documents import layout


class OcrWork(Work[OcrOptions]):
    """A page whose text the PDF holds never leaves DECK."""

    parses_files = True

    async def check(self, content: Content) -> None:
        self._document = await Document.checked(content, self.limits)

    async def do(self, run: Run, content: Content) -> Outcome:
        steps, document = Steps(run), self._document
        own = {} if self.options.force_ocr else dict(enumerate(document.pdf_pages))
        wanted = [i for i in range(document.count) if i not in own or own[i].needs_ocr]
        done = await document.send(steps, wanted)
        missing = [index for index in wanted if index not in done]
        warnings, coverage = document.gaps(missing)

        indexes = sorted(set(range(document.count)) - set(missing))
        seen = {index: each.as_(Reading).pages[0] for index, each in done.items()}

        async def read() -> Reading:
            pages: list[Page] = []
            for group in in_groups(indexes):
                own_part = {index: own[index] for index in group if index in own}
                seen_part = {index: seen[index] for index in group if index in seen}
                pages += await document.parser.run(
                    merged_pages, group, own_part, seen_part, document.sizes
                )
            return Reading(text=layout.text_of(pages), pages=pages)

        reading = await (read() if wanted else steps.perform(read, model="pdfium"))
        confidence = layout.mean_confidence(line for each in reading.pages for line in each.lines)
        return steps.outcome(reading, confidence, warnings, coverage)

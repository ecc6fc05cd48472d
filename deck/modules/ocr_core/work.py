"""OCR_CORE: the pages of a PDF or an image, with their lines and boxes."""

from contract.modules.ocr_core import OcrOptions, Reading
from deck.alfred.intake import Content
from deck.alfred.outcome import Outcome
from deck.alfred.run import Run
from deck.alfred.steps import Steps
from deck.alfred.work import Work
from deck.modules.page_reading import PageReader
from deck.modules.page_work import PagedFile
from media.documents import layout


class OcrWork(Work[OcrOptions]):
    """Text that the PDF holds, and that DECK has no reason to doubt, never leaves it."""

    parses_files = True

    async def check(self, content: Content) -> None:
        self._file = await PagedFile.checked(content, self.limits)

    async def do(self, run: Run, content: Content) -> Outcome:
        steps = Steps(run)
        reader = PageReader(self._file, run.latest_plan, steps.send, self.options.force_ocr)
        read = await (reader.read() if reader.needs_ocr else steps.perform(reader.read, "pdfium"))
        steps.note_gaps(read.warnings, read.coverage)
        confidence = layout.mean_confidence(line for each in read.pages for line in each.lines)
        return steps.outcome(Reading(text=layout.text_of(read.pages), pages=read.pages), confidence)

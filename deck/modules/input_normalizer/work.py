"""INPUT_NORMALIZER: reads the file with `media.documents.reader`, and warns of what it lacks."""

import asyncio

from contract.base import Notice
from contract.modules.input_normalizer import CleanText, NormalizerOptions
from deck.alfred.intake import Content
from deck.alfred.outcome import Outcome
from deck.alfred.run import Run
from deck.alfred.steps import Steps
from deck.alfred.work import Work
from media.documents.reader import encoding_was_guessed, is_plain_text, normalized

_GUESSED = Notice(
    code="ENCODING_GUESSED",
    message="The text is not UTF-8, and was read as Windows-1252. If not, give `encoding`",
)


class NormalizerWork(Work[NormalizerOptions]):
    async def check(self, content: Content) -> None:
        """Only the size is checked, since this module exists to mend badly encoded text."""
        self.check_size(content)

    async def do(self, run: Run, content: Content) -> Outcome:
        steps, data = Steps(run), await content.read()
        parser, options = self.parser(content), self.options

        async def read() -> tuple[CleanText, int]:
            if await asyncio.to_thread(is_plain_text, data, options):
                return await parser.read(normalized, data, options, self.limits.document_pages)
            return await parser.run(normalized, data, options, self.limits.document_pages)

        result, blank_pages = await steps.perform(read)
        message = f"The PDF has no text on {blank_pages} of its pages. OCR_CORE reads scanned ones"
        warnings = [Notice(code="PAGES_WITHOUT_TEXT", message=message)] if blank_pages else []
        if await asyncio.to_thread(encoding_was_guessed, data, result.format, options):
            warnings.append(_GUESSED)
        return steps.outcome(result, warnings=warnings)

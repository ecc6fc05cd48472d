"""INPUT_NORMALIZER: what the reader makes of a file, as it is."""

from contract.errors import BadInput
from contract.modules.input_normalizer import CleanText, NormalizerOptions
from deck.alfred.intake import Content
from deck.alfred.outcome import Outcome
from deck.alfred.run import Run
from deck.alfred.steps import Steps
from deck.alfred.work import Work
from deck.modules.reading import read_document


class NormalizerWork(Work[NormalizerOptions]):
    async def check(self, content: Content) -> None:
        content.check_size(self.limits, "document_mb")

    async def do(self, run: Run, content: Content) -> Outcome:
        steps, options = Steps(run), self.options
        document = await read_document(
            steps, content, self.limits, kind=options.format, encoding=options.encoding
        )

        def result() -> CleanText:
            return CleanText(
                text=document.whole_text,
                format=document.format,
                metadata=document.metadata,
                attachments=[each.name for each in document.walk() if each.name],
                pages=document.pages if options.pages else None,
            )

        found = await steps.compute(result, model="reader")
        if not (found.text or found.attachments):
            raise BadInput("The content holds no text", code="NO_TEXT")
        return steps.outcome(found)

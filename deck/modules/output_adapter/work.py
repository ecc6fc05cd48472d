"""OUTPUT_ADAPTER: writes the file, and passes on the warnings of the result in it."""

from contract.base import Notice
from contract.modules.output_adapter import AdapterOptions
from deck.alfred.intake import Content
from deck.alfred.outcome import Outcome
from deck.alfred.run import Run
from deck.alfred.steps import Steps
from deck.alfred.work import Work
from deck.modules.output_adapter.formats import adapted


class AdapterWork(Work[AdapterOptions]):
    async def do(self, run: Run, content: Content) -> Outcome:
        steps, parser, data = Steps(run), self.parser(content), await content.read()
        written, codes = await steps.perform(
            lambda: parser.read(adapted, data, self.type, self.options), self.options.format
        )
        # Warnings are stored unencrypted, so the caller's own messages are not repeated in them.
        warnings = [
            Notice(code=code, message=f"The input has the warning {code}. See its `warnings`")
            for code in codes
        ]
        return steps.outcome(written, warnings=warnings)

"""ID_CONSOLIDATION's input, and its one step."""

import phonenumbers

from contract.errors import BadInput
from contract.modules.id_consolidation import ConsolidationOptions
from deck.alfred.intake import Content
from deck.alfred.outcome import Outcome
from deck.alfred.run import Run
from deck.alfred.steps import Steps
from deck.alfred.work import Work
from deck.modules.id_consolidation.records import check_records, people_in


class ConsolidationWork(Work[ConsolidationOptions]):
    async def check(self, content: Content) -> None:
        content.check_size(self.limits, "json_mb")
        options = self.options
        if options.region and options.region.upper() not in phonenumbers.SUPPORTED_REGIONS:
            raise BadInput("payload.options.region must be a country's code, such as ES or GB")
        if options.face_certain < options.face_likely:
            raise BadInput("payload.options.face_certain may not be under face_likely")
        await self.parser(content).read(check_records, await content.read())

    async def do(self, run: Run, content: Content) -> Outcome:
        steps, parser, data = Steps(run), self.parser(content), await content.read()
        people = await steps.perform(lambda: parser.read(people_in, data, self.options), "rules")
        return steps.outcome(people)

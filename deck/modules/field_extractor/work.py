"""FIELD_EXTRACTOR: an invoice's fields by rules, or those of a schema by a language model."""

from datetime import date
from functools import partial

from contract.base import Notice
from contract.errors import BadInput, CostRefusal, PolicyRefusal, TargetFailure
from contract.modules.field_extractor import Extracted, FieldOptions, Fields
from deck.alfred.intake import Content
from deck.alfred.outcome import Outcome
from deck.alfred.parsing import Parser
from deck.alfred.run import Run
from deck.alfred.steps import Steps
from deck.alfred.work import Work
from deck.modules.chat.questions import language_model_goes_first
from deck.modules.field_extractor import claims
from deck.modules.field_extractor.invoice import checks, filling, reading
from deck.modules.field_extractor.invoice.record import Record
from deck.modules.field_extractor.invoice.result import as_result
from deck.modules.field_extractor.invoice.xml_formats import read_xml
from deck.modules.page_work import off_loop
from deck.modules.reading import read_document
from deck.requests import Json
from media.documents.document import Document

_MOST_IN_A_THREAD = 50_000  # Characters.
_NO_TEXT = Notice(code="NO_TEXT", message="No text was found in the document")
_NO_INVOICE = Notice(code="NO_INVOICE", message="No invoice was found in the document")
_MIDDLE_NOT_READ = Notice(
    code="MIDDLE_NOT_READ",
    message="The document is so long that the rules read only its start and its end",
)


class FieldWork(Work[FieldOptions]):
    parses_files = True

    async def check(self, content: Content) -> None:
        content.check_size(self.limits, "document_mb")

    def replay_terms(self, run: Run) -> object:
        # The second term keeps a result that has no `invoices` from being replayed.
        return language_model_goes_first(run), "invoices"

    async def do(self, run: Run, content: Content) -> Outcome:
        steps, schema = Steps(run), self.options.wanted
        document = await read_document(steps, content, self.limits, qr_codes=schema is None)
        if schema is not None:
            return await _by_schema(run, steps, document.whole_text, schema)

        parser = Parser(content.user_id, self.limits, content.is_batch)
        from_xml, warnings = await _from_xml(parser, document)
        read = partial(reading.read, document, from_xml, run.request.context)
        # A thread cannot be stopped, and a process takes longer to start than an invoice to read.
        if len(document.whole_text) > _MOST_IN_A_THREAD:
            found = await steps.perform(lambda: parser.run(read), "rules")
        else:
            found = await steps.compute(read, "rules")
        warnings += [] if found.is_whole else [_MIDDLE_NOT_READ]
        if language_model_goes_first(run) and not self.options.rules_only:
            warnings += await _fill(run, steps, found.records)
        if not found.records[0].fields.keys() - {"currency"}:
            warnings.append(_NO_INVOICE if document.whole_text else _NO_TEXT)
        fields, doubts = await off_loop(_checked, found.records)
        return steps.outcome(fields, warnings=doubts + warnings)


async def _from_xml(parser: Parser, document: Document) -> tuple[list[Record], list[Notice]]:
    records, warnings = list[Record](), list[Notice]()
    for each in (each for each in document.walk() if each.format == "xml" and each.text):
        try:
            records += await parser.run(read_xml, each.text, each.name)
        except BadInput as error:
            if each is document:
                raise
            message = f"An attached XML file was not read. {error}"
            warnings.append(Notice(code="ATTACHMENT_NOT_READ", message=message))
    return records, warnings


async def _by_schema(run: Run, steps: Steps, text: str, schema: Json) -> Outcome:
    if not text:
        nothing = {name: Extracted() for name in claims.properties(schema)}
        return steps.outcome(Fields(fields=nothing), warnings=[_NO_TEXT])
    context = run.request.context
    fields, warnings = await claims.ask(steps, context, text, schema, use_default_model=True)
    warnings += await off_loop(claims.unchecked, fields, schema)
    return steps.outcome(Fields(fields=fields), warnings=warnings)


async def _fill(run: Run, steps: Steps, records: list[Record]) -> list[Notice]:
    warnings: list[Notice] = []
    for record in records:
        if schema := filling.schema_of_missing(record):
            try:
                fields, dropped = await claims.ask(steps, run.request.context, record.text, schema)
            except (BadInput, CostRefusal, PolicyRefusal, TargetFailure):
                break  # The result warns of the failed step, and the rules' values stand.
            filling.fill(record, fields)
            warnings = warnings or dropped
    return warnings


def _checked(records: list[Record]) -> tuple[Fields, list[Notice]]:
    for record in records:
        checks.check(record, date.today())
        filling.settle(record)
    return as_result(records)

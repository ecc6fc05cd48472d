"""Storing a request's result, and expiring the pieces that it no longer needs."""

from datetime import UTC, datetime

from contract.base import Notice
from contract.errors import NotFound
from contract.payload import sha256_of
from contract.request import Location
from contract.response import StoredOutput
from deck.alfred.outcome import Outcome
from deck.alfred.recording import replay
from deck.alfred.replies import request_warnings
from deck.alfred.run import Run
from deck.formats import about_values
from ledger.log.columns import Columns
from ledger.store.content import dated, give_name
from ledger.store.results import about, keep_warnings


async def persist(
    run: Run, outcome: Outcome, output: bytes, replay_key: str | None
) -> StoredOutput:
    journal, storage = run.journal, run.request.storage
    inherited = await _warnings_of_input(run)
    if storage.output_location is Location.CLIENT_SIDE:
        outcome.origin.warnings += inherited
        return StoredOutput(output_hash=sha256_of(output))
    started = datetime.now(UTC)
    blob, expires_at = await run.store_output(dated("processed"), output)
    pieces = outcome.intermediate_refs
    # A partial result keeps its pieces, so that sending it again does only what is missing.
    if not outcome.partial:
        if replay_key and outcome.replayable:
            replay.keep(run, replay_key, blob.ref, outcome.origin)
        if pieces:
            replay.forget(run, pieces)
        if pieces and not storage.persist_intermediate:
            run.set_expiry(pieces, started)
            pieces = []
    pieces = [*pieces, *run.intermediate_refs]
    if pieces:
        run.set_expiry(pieces, expires_at)
    if storage.output_ref:
        give_name(journal, blob.ref, storage.output_ref)
    # These are added after the answer is kept for replay, since the same content may next come
    # from a source that has no warnings.
    outcome.origin.warnings += inherited
    if storage.output_location is Location.EXTERNAL and not blob.is_external:
        message = "The bucket did not take the result, so it is in the internal store"
        outcome.origin.warnings.append(Notice(code="STORED_INTERNALLY", message=message))
    if warnings := [*request_warnings(run), *outcome.origin.warnings]:
        keep_warnings(journal, blob.ref, warnings)
    kept = Columns(output_ref=blob.ref, output_hash=blob.sha256, intermediate_refs=pieces)
    journal.step("PERSIST", "SUCCESS", started, **kept | {"output_size_bytes": blob.size_bytes})
    return StoredOutput.model_validate({"output_persisted": True, "expires_at": expires_at, **kept})


async def _warnings_of_input(run: Run) -> list[Notice]:
    """A result that is made from a stored result inherits its warnings."""
    ref = run.journal.common.get("input_ref")
    if not (ref and run.request.storage.input_ref) or "/original/" in ref:
        return []
    try:
        source = await about(run.services.ledger.database, run.journal.user_id, ref)
    except NotFound:
        return []  # The payload had content of its own, which is not recorded yet.
    return [Notice(**each) for each in about_values(source.warnings)]

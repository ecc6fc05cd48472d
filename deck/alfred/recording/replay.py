"""Stored answers: replays of whole requests, and the finished pieces of interrupted ones."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass
from uuid import UUID

import orjson

from contract.errors import NotFound, PolicyRefusal, StorageFailed
from contract.payload import content_type, sha256_of
from deck.alfred.outcome import Origin, Outcome, Source
from deck.alfred.routing.targets import Candidate, reported_name
from deck.alfred.run import Run
from ledger.log import answers
from ledger.log.commits import Recorded
from ledger.store.cipher import Undecryptable

LONGEST_POLL_S = 0.5


@dataclass(frozen=True)
class Stored:
    outcome: Outcome
    ref: str
    trace_id: UUID


def fingerprint(run: Run, *parts: object) -> str:
    """A hash of all that decides an answer, except the user and the model, checked apart."""
    module = run.module.contract
    work = [module.module, module.version, run.options.model_dump_json(), *parts]
    return run.journal.encrypt_hash(sha256_of(orjson.dumps(work, option=orjson.OPT_SORT_KEYS)))


def request_fingerprint(run: Run, content_hash: str, terms: object) -> str:
    request = run.request
    return fingerprint(
        run,
        content_hash,
        terms,
        content_type(request.payload),
        request.envelope.idempotency_key,
        request.context.model_dump_json(),
        run.latest_plan.handling.pii_filter,
        # An answer made without a language model must not outlive the owner's adding one.
        # One made without OCR is never kept, so plain text need not pay for planning that.
        [
            (each.target.name, each.target.url, each.target.model)
            for child in _descendants(run, with_readers=False)
            for each in child.latest_plan.candidates
        ],
    )


def _descendants(run: Run, with_readers: bool) -> Iterator[Run]:
    for module in run.module.uses:
        if module.reads_input and not with_readers:
            continue
        try:
            child = run.child(module)
        except PolicyRefusal:
            continue  # Its service's policy rules this request out, which may never need it.
        yield child
        yield from _descendants(child, with_readers)


async def claim_or_replay(run: Run, key: str, claim: Recorded | None = None) -> Stored | None:
    """Wait while an identical request runs. Give its answer, or None if this one must run.

    `claim` is what became of a first try, if there was one.
    """
    pause_s = 0.02
    while True:
        claim = claim or await run.journal.commit(claim=key)
        if claim.answer and (stored := await _load(run, claim.answer)):
            # Whatever the first request met on its way, this one did not fall back.
            stored.outcome.origin.fallback_cause = None
            return stored
        if claim.has_claim:
            return None
        run.deadline.check()
        await asyncio.sleep(min(pause_s, run.deadline.remaining_s))
        claim, pause_s = None, min(pause_s * 1.5, LONGEST_POLL_S)


async def stored_answers(run: Run, keys: list[str]) -> dict[str, Stored]:
    rows = await answers.stored(run.services.ledger.database, run.journal.user_id, keys)
    return {key: stored for key, row in rows.items() if (stored := await _load(run, row))}


def keep(run: Run, key: str, ref: str, origin: Origin) -> None:
    run.journal.keep_answer(key, ref, origin.model_dump(exclude_defaults=True))


def forget(run: Run, refs: list[str]) -> None:
    answers.forget(run.journal, refs)


async def _load(run: Run, row: answers.Answer) -> Stored | None:
    origin = Origin.model_validate(row.origin)
    if not _could_run_now(run, origin):
        return None
    for source in origin.sources:
        if source.provider == "runpod":  # 0.1.0 gave that name to every remote worker.
            source.provider = reported_name(source.name, source.url or "")
    try:
        content = await run.services.ledger.content.read(run.journal.user_id, row.ref)
    except (NotFound, StorageFailed, Undecryptable):
        return None  # Doing the work again is always right.
    data = run.module.output.model_validate_json(content)
    return Stored(Outcome(data, origin), row.ref, row.trace_id)


def _could_run_now(run: Run, origin: Origin) -> bool:
    """Whether today's policy allows each source, and none is known to have changed its model."""
    has_steps = any(source.module != run.module.name for source in origin.sources)
    plans = {each.module.name: each.plan() for each in (run, *_descendants(run, has_steps))}

    def is_unchanged(source: Source, candidate: Candidate) -> bool:
        # A provider runs many models, and each call names its own.
        last_model = None if candidate.is_external else run.services.health.of(candidate).model_id
        return source.is_(candidate) and last_model in (None, source.model_id)

    return all(
        source.module in plans
        and any(is_unchanged(source, each) for each in plans[source.module].candidates)
        for source in origin.sources
    )

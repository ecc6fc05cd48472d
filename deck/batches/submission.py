"""Reading a submitted batch. A faulty item fails alone, in a trace of its own."""

import contextlib
import json
from datetime import timedelta
from typing import Any
from uuid import UUID, uuid4

from pydantic import Field, ValidationError

from contract.base import Block, Priority, validate
from contract.boundary import may_hold_more_than, parse_json
from contract.errors import BadInput, DeckError, LimitExceeded
from contract.modules import MODULES
from contract.payload import inline_bytes
from contract.request import Batch, BatchMode, Location, Moment, Request
from deck.alfred.handling import Handling, handling_for
from deck.alfred.intake import read_request
from deck.alfred.link import check_link, inline_refusal
from deck.alfred.recording.columns import claimed_trace_id, unvalidated_field
from deck.config.schema import Config
from deck.sherpa.handling import storable
from ledger.batches import Batches, NewItem
from ledger.ledger import Ledger
from ledger.users import User
from media.text.large_json import MANY_VALUES


class Submission(Block):
    """A setting that is left out here comes from the first request's `batch` block."""

    requests: list[Any] = Field(min_length=1)
    batch_id: UUID | None = None
    batch_mode: BatchMode | None = None
    batch_priority: Priority | None = None
    batch_deadline: Moment | None = None
    remember: bool = False
    """Keep each item's file as a memory."""


def parse_batch(body: bytes) -> object:
    """A large batch's requests stay JSON until their turn, in a fifth of the room."""

    def as_json_if_request(fields: dict[str, Any]) -> object:
        return json.dumps(fields).encode() if "contract_version" in fields else fields

    if may_hold_more_than(MANY_VALUES, body):
        # It cannot write a request that has another in its content.
        with contextlib.suppress(TypeError):
            return _parsed(parse_json(body, as_json_if_request))
    return parse_json(body)


async def submit(ledger: Ledger, config: Config, user: User, body: object, digest: str) -> UUID:
    submission = validate(Submission, body)
    total, limit = len(submission.requests), config.limits.batch_items
    if total > limit:
        raise LimitExceeded(f"{total} items are over the limit of {limit} (limits.batch_items)")
    given = submission.model_dump(exclude={"requests", "remember"}, exclude_none=True)
    terms = _batch_block(_parsed(submission.requests[0])).model_copy(
        update=given | {"items_total": total}
    )
    batch_id = terms.batch_id or uuid4()
    items = (_item(_parsed(x), user, config, submission.remember) for x in submission.requests)
    await Batches(ledger, user.user_id).add(batch_id, terms, digest, items, submission.remember)
    return batch_id


def _parsed(request: object) -> object:
    return json.loads(request) if isinstance(request, bytes) else request


def _batch_block(raw: object) -> Batch:
    try:
        return Batch.model_validate(raw.get("batch") if isinstance(raw, dict) else None)
    except ValidationError:
        return Batch()


def _item(raw: object, user: User, config: Config, remember: bool) -> NewItem:
    queued: dict[str, object]
    try:
        request = read_request(raw, user, config)
        if request.deployment.credentials is not None:
            raise inline_refusal("are never stored, so they cannot wait in a batch")
        if request.storage.output_location is Location.CLIENT_SIDE:
            raise BadInput("A batch must store its results: output_location cannot be client_side")
        handling = handling_for(request, config, _inline_handling(request))
        check_link(handling)
        if remember:
            _check_rememberable(request, handling, config)
    except DeckError as error:
        # Only the error is kept: the request may hold credentials.
        queued = {"error": {"message": error.message, "code": error.code}}
        input_ref, retention, restrictions = None, timedelta(), None
    else:
        queued, storage = {"request": raw}, request.storage
        input_ref = None if request.payload.content else storage.input_ref
        restrictions = handling.as_stored()
        retention = handling.retention(storage.input_location, storage.retention_days)
    return NewItem(
        request=queued,
        trace_id=claimed_trace_id(raw) or uuid4(),
        module_name=unvalidated_field(raw, "routing", "module") or "UNKNOWN",
        name=unvalidated_field(raw, "context", "human_readable", longest=2000),
        input_ref=input_ref,
        retention=retention,
        handling=restrictions,
    )


def _check_rememberable(request: Request, handling: Handling, config: Config) -> None:
    storable(handling, config)
    storage = request.storage
    if storage.input_location is Location.CLIENT_SIDE or storage.retention_days == 0:
        raise BadInput("An item to remember must be stored: no client_side, no retention_days of 0")


def _inline_handling(request: Request) -> Handling:
    module = MODULES.get(request.routing.module)
    if module and module.sensitivity_of:
        with contextlib.suppress(BadInput):
            return Handling(sensitivity=module.sensitivity_of(inline_bytes(request.payload)))
    return Handling()

"""One job: a contract request in, a contract response out. Both ways of serving call this."""

import asyncio
import contextlib
import logging
import time
import traceback
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import orjson
from pydantic import ValidationError

from contract.arrays import ASK_FOR_PACKED, pack
from contract.base import Block, Notice, Profile, validate
from contract.boundary import check_json
from contract.errors import BadInput, DeckError, NoEngine, SetupError, Unsupported
from contract.load import ASK_FOR_LOAD, Load, TimeShare
from contract.modules import module_for
from contract.modules.base import Module
from contract.payload import check_hash, content_type, inline_bytes, sha256_of
from contract.request import Envelope, Request
from contract.response import (
    Metadata,
    Quality,
    Response,
    ResponseEnvelope,
    Result,
    Status,
    StatusCode,
)
from contract.runtime.logs import current_trace
from worker.engines.base import Answer, Control, Task
from worker.engines.batcher import is_out_of_memory
from worker.engines.registry import Engines

log = logging.getLogger(__name__)


Json = dict[str, Any]


@dataclass(frozen=True)
class JobResult:
    output: bytes
    """A contract response as JSON."""
    error: str | None = None
    """Set when the worker itself failed. Refusing bad input still completes the job."""


class Handler:
    def __init__(
        self,
        engines: Engines,
        takes: Callable[[str, Load], int] = lambda module, load: load.capacity,
    ) -> None:
        """`takes` is told of each job that was done, and gives the capacity to report."""
        self.at_work: list[str] = []
        """The module of each job that is with its engine."""
        self._engines = engines
        self._takes = takes
        self._name = uuid.uuid4().hex
        self._time = TimeShare()

    async def __call__(
        self,
        job: object,
        on_begin: Callable[[], None] = lambda: None,
        on_part: Callable[[Block], None] = lambda part: None,
    ) -> JobResult:
        """Cancelling the call stops the engine at its next window or batch."""
        loop = asyncio.get_running_loop()
        received = datetime.now(UTC)
        arrived = began = time.monotonic()
        held = contextlib.ExitStack()
        share_s: Callable[[], float] | None = None

        def begin() -> None:
            nonlocal began, share_s
            if not control.abandoned.is_set():
                began, share_s = time.monotonic(), held.enter_context(self._time.job())
                on_begin()

        control = Control(
            lambda: loop.call_soon_threadsafe(begin),
            emit=lambda part: loop.call_soon_threadsafe(on_part, part),
        )
        try:
            check_json(job)
            request = validate(Request, job)
            current_trace.set(request.envelope.trace_id)
            module = module_for(request)
            kind = content_type(request.payload)
            task = Task(kind, _content(request), module.read_options(request))
            self.at_work.append(module.name)
            held.callback(self.at_work.remove, module.name)
            with self._engines.using(module) as lazy:
                engine = await lazy.get()
                answer = await engine.answer(task, control)
            metadata = Metadata(
                model_id=answer.model.name,
                model_version=answer.model.revision[:50],
                processing_ms=round((time.monotonic() - began) * 1000),
                queue_wait_ms=round((began - arrived) * 1000),
            )
            share_ms = share_s() * 1000 if share_s else 0
            load = Load(worker=self._name, capacity=engine.capacity, share_ms=share_ms)
            load.capacity = self._takes(module.name, load)
            response = _success(request, received, module, answer, metadata)
            return _outcome(
                response | _if_asked(request, load), packs=_asks(request, ASK_FOR_PACKED)
            )
        except NoEngine as error:
            load = Load(worker=self._name, capacity=0, share_ms=0)
            return _outcome(_failure(job, received, error) | _if_asked(request, load))
        except (BadInput, Unsupported) as error:
            return _outcome(_failure(job, received, error))
        except SetupError as error:
            return _outcome(_failure(job, received, error), error.message)
        except Exception as error:  # noqa: BLE001 - one job's failure must not end the worker
            fault = _engine_fault(error)
            # An exception's own text may quote the content.
            log.error("%s\n%s", fault.message, "".join(traceback.format_tb(error.__traceback__)))
            return _outcome(_failure(job, received, fault), fault.message)
        finally:
            control.abandoned.set()
            held.close()


def _outcome(response: Json, error: str | None = None, packs: bool = False) -> JobResult:
    arrays = 0 if packs else orjson.OPT_SERIALIZE_NUMPY
    return JobResult(orjson.dumps(response, pack, arrays), error)


def _asks(request: Request, name: str) -> bool:
    return (request.context.ambiente.model_extra or {}).get(name) is True


def _if_asked(request: Request, load: Load) -> Json:
    return {"load": load.model_dump()} if _asks(request, ASK_FOR_LOAD) else {}


def _content(request: Request) -> bytes:
    if request.payload.content is None and request.storage.input_ref:
        raise BadInput("payload.content must be inline here, not a reference")
    content = inline_bytes(request.payload)
    if request.payload.content_hash:
        check_hash(request.payload, sha256_of(content))
    return content


def _engine_fault(error: Exception) -> DeckError:
    if is_out_of_memory(error):
        return DeckError("The engine ran out of memory", code="ENGINE_FAILED")
    cause = " in CUDA" if "CUDA" in str(error) or "cuBLAS" in str(error) else ""
    return DeckError(f"The engine failed{cause}: {type(error).__name__}", code="ENGINE_FAILED")


def _success(
    request: Request, received: datetime, module: Module, answer: Answer, metadata: Metadata
) -> Json:
    response = Response(
        contract_version=request.contract_version,
        profile=request.profile,
        envelope=_envelope(request.envelope, received),
        status=Status(code=StatusCode.SUCCESS, module_instance=module.self_hosted_instance),
        result=Result(schema_name=module.contract.schemas.output, data={}),
        quality=Quality(
            confidence=answer.confidence,
            coverage=1,
            tokens_input=answer.tokens_input,
            tokens_output=answer.tokens_output,
            validation_passed=True,
            schema_valid=True,
        ),
        metadata=metadata,
        warnings=answer.warnings,
    ).model_dump(mode="json")
    # Vectors go from their array straight to JSON, never through Python's floats.
    response["result"]["data"] = answer.data
    return response


def _failure(job: Any, received: datetime, error: DeckError) -> Json:
    # A message may name a field that is itself not valid Unicode.
    notice = Notice(code=error.code, message=error.message.encode(errors="replace").decode())
    try:
        envelope = Envelope.model_validate(job["envelope"])
    except (TypeError, KeyError, ValidationError):
        return {"status": {"code": "ERROR"}, "errors": [notice.model_dump()]}
    response = Response(
        profile=Profile.LITE if job.get("profile") == "LITE" else Profile.FULL,
        envelope=_envelope(envelope, received),
        status=Status(code=StatusCode.ERROR),
        errors=[notice],
    )
    return response.model_dump(mode="json")


def _envelope(sent: Envelope, received: datetime) -> ResponseEnvelope:
    return ResponseEnvelope(
        trace_id=sent.trace_id,
        step_id=sent.step_id,
        step_index=sent.step_index,
        idempotency_key=sent.idempotency_key,
        timestamp_init=sent.timestamp_init or received,
        timestamp_end=datetime.now(UTC),
    )

"""The dialect of DECK's own worker: a contract request in, a contract response out."""

import re
from collections.abc import Callable
from typing import Any

import pybase64
from cryptography.fernet import InvalidToken
from pydantic import ValidationError

from contract.arrays import ASK_FOR_PACKED, as_lists, is_packed, unpack
from contract.base import Block, Notice, Profile
from contract.boundary import clean_text
from contract.errors import (
    BadInput,
    DeckError,
    LimitExceeded,
    ModelLoading,
    NoEngine,
    TargetFailure,
    Unsupported,
)
from contract.load import ASK_FOR_LOAD, Load
from contract.modules.asr_engine import Transcript
from contract.modules.chat import Completion, Delta
from contract.modules.embeddings import Vectors, same_model
from contract.modules.image_gen import Pictures
from contract.payload import sha256_of
from contract.request import CONTRACT_VERSION
from contract.response import Response, StatusCode
from contract.voices import SealedVoices, Voices
from providers.base import Answer, ChatJob, EmbeddingJob, Job, SpeechJob, Target, VoicesJob
from providers.chat import PartialAnswer, check_completion
from providers.pictures import check_pictures
from providers.replies import check_transcript, check_vectors, decode, invalid, parse

_BAD_INPUT_CODES = {
    "EMPTY_INPUT",
    "HASH_MISMATCH",
    "INVALID_BASE64",
    "INVALID_JSON",
    "INVALID_REQUEST",
    "INVALID_TEXT",
    "TEXT_TOO_LONG",
    "UNSUPPORTED_LANGUAGE",
}
_MAX_WARNINGS = 20


class _Output(Response):
    load: Load | None = None


def job_input(job: Job) -> dict[str, Any]:
    """Only the work itself: the worker gets no reference, key or caller's context."""
    kind, content = job.payload()
    payload: dict[str, Any] = {"type": kind, "encoding": "utf-8"}
    if isinstance(job, EmbeddingJob):
        payload["content"] = job.texts
    elif isinstance(job, ChatJob):
        payload["content"] = job.conversation()
    else:
        payload |= {"encoding": "base64", "content": pybase64.b64encode_as_string(content)}
    return {
        "contract_version": CONTRACT_VERSION,
        "profile": Profile.LITE,
        "envelope": {"trace_id": str(job.trace_id), "idempotency_key": sha256_of(content)},
        "routing": {"module": job.module.name},
        "context": {"ambiente": {ASK_FOR_LOAD: True, ASK_FOR_PACKED: True}},
        "payload": payload | {"options": _options(job).model_dump(mode="json")},
    }


def _options(job: Job) -> Block:
    if not isinstance(job, SpeechJob):
        return job.options
    # These are the daemon's own work, and an older worker would refuse them.
    unset: dict[str, Any] = {"speakers": False, "num_speakers": None, "track": None}
    return job.options.model_copy(update=unset | {"word_timestamps": job.options.wants_words})


def answer(target: Target, job: Job, output: object) -> Answer:
    response = parse(target, _Output, output)
    if response.envelope.trace_id != job.trace_id:
        raise invalid(target, "it answers another request")
    if response.status.code is not StatusCode.SUCCESS:
        raise _failure(target, job, response)
    if response.result is None:
        raise invalid(target, "it has no result")
    data: Block
    if isinstance(job, VoicesJob):
        data = _voices(target, job, response.result.data)
    else:
        data = parse(target, job.module.output, _unpacked(target, response.result.data))
    if isinstance(job, SpeechJob) and isinstance(data, Transcript):
        check_transcript(target, job, data)
    elif isinstance(job, ChatJob) and isinstance(data, Completion):
        check_completion(target, job, data)
    elif isinstance(data, Pictures):
        data = check_pictures(target, data)
    elif isinstance(job, EmbeddingJob) and isinstance(data, Vectors):
        check_vectors(target, job, data)
        wanted = job.options.model
        if wanted and not same_model(wanted, re.sub(r"@\d+$", "", data.space)):
            raise Unsupported(f"{target.name} runs another model than the one that was asked for")
    metadata, quality = response.metadata, response.quality
    return Answer(
        data,
        model_id=_safe(target, metadata.model_id or "") or target.model or "unknown",
        model_version=_safe(target, metadata.model_version or "", 100) or None,
        confidence=quality.confidence,
        tokens_input=quality.tokens_input,
        tokens_output=quality.tokens_output,
        warnings=tuple(_notice(target, each) for each in response.warnings[:_MAX_WARNINGS]),
        load=response.load,
    )


def _voices(target: Target, job: VoicesJob, data: dict[str, Any]) -> Voices:
    try:
        opened = parse(target, SealedVoices, data).opened(str(job.options.voice_key))
    except InvalidToken:
        raise invalid(target, "its voices are not encrypted with this request's key") from None
    return parse(target, Voices, decode(target, opened))


def _unpacked(target: Target, data: dict[str, Any]) -> dict[str, Any]:
    try:
        arrays = {name: unpack(value) for name, value in data.items() if is_packed(value)}
    except (ValueError, TypeError):
        raise invalid(target, "a packed array is malformed") from None
    return data | {name: as_lists(rows) for name, rows in arrays.items()}


def part_reader(target: Target, job: ChatJob) -> Callable[[object], None]:
    """Parts are numbered, as a lost poll loses some. The rest then comes with the whole answer."""
    draft, expected = PartialAnswer(target, job), 0

    def read(output: object) -> None:
        nonlocal expected
        if isinstance(output, dict) and output.get("part") == expected:
            expected += 1
            draft.add(parse(target, Delta, output.get("data")))

    return read


def raise_fault(target: Target, output: object) -> None:
    """Raise the cause that the worker gave for a FAILED job, if it lived to give one."""
    try:
        response = _Output.model_validate(output)
    except ValidationError:
        return
    if response.errors:
        raise _fault(target, _notice(target, response.errors[0]))


def _fault(target: Target, error: Notice) -> TargetFailure:
    return TargetFailure(f"{target.name} failed with {error.code}: {error.message}")


def _failure(target: Target, job: Job, response: _Output) -> DeckError:
    if not response.errors:
        return TargetFailure(f"{target.name} ended the job as {response.status.code}")
    error = _notice(target, response.errors[0])
    if error.code == "UNKNOWN_MODULE":
        return NoEngine(f"{target.name} is too old to know {job.module.name}")
    if error.code == "INVALID_REQUEST" and isinstance(job, VoicesJob):
        return Unsupported(f"{target.name} is too old to tell speakers apart")
    if error.code == ModelLoading.code:
        return ModelLoading(error.message, unbilled=True)
    if error.code == Unsupported.code:
        lacks_engine = response.load and not response.load.capacity
        return NoEngine(error.message) if lacks_engine else Unsupported(error.message)
    if error.code == LimitExceeded.code:
        return LimitExceeded(error.message)
    if error.code in (*_BAD_INPUT_CODES, *job.module.bad_input_codes):
        return BadInput(error.message, code=error.code)
    return _fault(target, error)


def _notice(target: Target, notice: Notice) -> Notice:
    code = _safe(target, notice.code)
    return Notice(
        code=code if re.fullmatch(r"[A-Z0-9_]+", code) else "UNKNOWN",
        message=_safe(target, notice.message),
    )


def _safe(target: Target, text: str, length: int = 500) -> str:
    text, key = clean_text(text), (target.key or "").strip()
    return (text.replace(key, "[key]") if key else text)[:length]

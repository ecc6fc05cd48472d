"""ASR_ENGINE: a recording runs as pieces, each of which falls back and is saved on its own."""

import asyncio
from collections import Counter

from contract.base import Notice
from contract.errors import (
    BadInput,
    CostRefusal,
    DeadlineExceeded,
    DeckError,
    PolicyRefusal,
    TargetFailure,
)
from contract.modules.asr_engine import AsrOptions, Gap, Transcript
from contract.request import Location, Request
from deck.alfred.calling.attempts import Attempts
from deck.alfred.intake import Content
from deck.alfred.outcome import Origin, Outcome, merge_origins
from deck.alfred.recording import replay
from deck.alfred.run import Run
from deck.alfred.work import Work
from deck.config.schema import Config
from deck.modules.asr_engine.recording import Recording
from deck.modules.asr_engine.speakers import Speakers
from deck.modules.asr_engine.streaming import PieceStream
from media.audio.pieces import Piece
from media.audio.transcripts import join
from providers.base import SpeechJob

MOST_PIECES_AT_ONCE = 128


class SpeechWork(Work[AsrOptions]):
    parses_files = True

    def __init__(self, request: Request, options: AsrOptions, config: Config) -> None:
        super().__init__(request, options, config)
        self._done: dict[Piece, Outcome] = {}
        self._failed: dict[Piece, DeckError] = {}
        self._keys: dict[Piece, str] = {}
        self._saved_refs: list[str] = []
        self._stopped: DeckError | None = None
        self._speakers: Speakers | None = None

    async def check(self, content: Content) -> None:
        if self.options.voice_key:
            raise BadInput("payload.options.voice_key: DECK gives out no voiceprints")
        self._recording = await Recording.checked(content, self.limits, self.options)
        self._survey = self._recording.survey

    async def do(self, run: Run, content: Content) -> Outcome:
        pieces = self._survey.pieces
        run.progress.total_s = sum(piece.seconds for piece in pieces)
        self._stream = PieceStream(run, self._recording)
        if self.options.speakers:
            self._speakers = Speakers(run, self.options, pieces)
        if len(pieces) > 1 and run.request.storage.output_location is not Location.CLIENT_SIDE:
            await self._resume(run, content)
        self._stream.send_ready(self._done)
        left = [piece for piece in pieces if piece not in self._done]
        try:
            await self._send(run, [each for each in pieces if self._has_work(each)])
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        if self._stopped:
            self._failed = {
                each: self._stopped for each in left if each not in self._done
            } | self._failed
        if not self._done:
            raise next(iter(self._failed.values()))
        return await self._joined()

    def _has_work(self, piece: Piece) -> bool:
        return piece not in self._done or bool(self._speakers and self._speakers.needs(piece))

    async def _resume(self, run: Run, content: Content) -> None:
        """Take up the pieces that an earlier, interrupted request has already transcribed."""
        self._keys = {
            piece: replay.fingerprint(run, content.sha256, piece.start_s, piece.end_s, piece.track)
            for piece in self._survey.pieces
        }
        saved = await replay.stored_answers(run, list(self._keys.values()))
        for piece, key in self._keys.items():
            if key in saved:
                self._done[piece] = saved[key].outcome
                self._saved_refs.append(saved[key].ref)
                run.progress.done_s += piece.seconds
        if saved:
            run.step("ROUTE", "SUCCESS", detail={"pieces_already_done": len(saved)})

    async def _send(self, run: Run, pieces: list[Piece]) -> None:
        """Decode pieces only as fast as the targets take them, so that memory stays bounded."""
        work_s = sum(piece.seconds for piece in pieces if piece not in self._done)
        running: set[asyncio.Task[None]] = set()
        async with (
            asyncio.TaskGroup() as tasks,
            self._recording.reading(pieces) as next_piece,
        ):
            while not self._stopped and (encoded := await next_piece()):
                turn = asyncio.Event()
                task = tasks.create_task(self._hear(run, *encoded, work_s, turn, tasks))
                running.add(task)
                task.add_done_callback(running.discard)
                await turn.wait()
                # A piece that fell back has freed its slot, but still counts against the limit.
                while running and len(running) >= _pieces_at_once(run):
                    await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
            run.on_all_sent()

    async def _hear(
        self,
        run: Run,
        piece: Piece,
        flac: bytes,
        work_s: float,
        turn: asyncio.Event,
        tasks: asyncio.TaskGroup,
    ) -> None:
        """Its words and its voices, side by side. A saved piece needs only its voices."""
        speakers = self._speakers
        voices = None
        if speakers and speakers.needs(piece):
            voices = tasks.create_task(speakers.listen(piece, flac, _span(piece)))
        if piece not in self._done:
            await self._transcribe(run, piece, flac, work_s, turn)
        turn.set()
        if voices:
            await voices

    async def _transcribe(
        self, run: Run, piece: Piece, flac: bytes, work_s: float, turn: asyncio.Event
    ) -> None:
        job = SpeechJob(run.journal.trace_id, flac, piece.seconds, self.options)
        attempts = Attempts(run, job, _span(piece), work_s / piece.seconds)
        try:
            outcome = await attempts.outcome(turn.set)
        except (BadInput, TargetFailure) as error:
            # If another piece has succeeded, the request is valid and only this piece is bad.
            if isinstance(error, BadInput) and not self._done:
                raise
            self._failed[piece] = error
        except (CostRefusal, DeadlineExceeded, PolicyRefusal) as error:
            self._failed[piece] = error
            # A refusal over cost stops the other pieces only if they too would need a provider.
            if not isinstance(error, CostRefusal) or all(
                each.is_external for each in run.plan().candidates
            ):
                self._stopped = error
        else:
            self._done[piece] = outcome
            if self._keys and _is_final(outcome.as_(Transcript)):
                await self._save(run, piece, outcome)
            self._stream.send_ready(self._done)
        run.progress.done_s += piece.seconds

    async def _save(self, run: Run, piece: Piece, outcome: Outcome) -> None:
        folder = f"intermediate/{run.journal.trace_id}"
        blob, _ = await run.store_output(folder, outcome.data.model_dump_json().encode())
        replay.keep(run, self._keys[piece], blob.ref, outcome.origin)
        self._saved_refs.append(blob.ref)
        await run.journal.commit()

    async def _joined(self) -> Outcome:
        recording, seconds = self._recording, self._survey.seconds
        failed = [
            Gap(start=piece.start_s, end=piece.end_s, reason=error.message)
            for piece, error in self._failed.items()
        ]
        parts = {piece: _transcript(done) for piece, done in self._done.items()}
        if speakers := self._speakers:
            parts = await speakers.labelled(parts)
        damaged = recording.gaps()
        transcript = join(list(parts.items()), seconds, failed + damaged)
        origin = _combined({piece: done.origin for piece, done in self._done.items()})
        origin.warnings += [
            Notice(code="GAP", message=f"{gap.start:.1f}-{gap.end:.1f} s is missing: {gap.reason}")
            for gap in transcript.gaps
            # The recording's own notices name these.
            if gap.reason not in {each.reason for each in damaged}
        ]
        origin.warnings += recording.notices()
        if speakers:
            transcript = speakers.named(transcript)
            origin.warnings += speakers.notices(transcript)
        unlabelled = speakers and not all(each.speaker for each in transcript.segments)
        unheard_s = sum(gap.end - gap.start for part in parts.values() for gap in part.gaps)
        return Outcome(
            transcript,
            origin,
            coverage=round(max(0, recording.coverage(self._done) - unheard_s / seconds), 4),
            partial=bool(transcript.gaps),
            intermediate_refs=self._saved_refs,
            replayable=_is_final(transcript) and not unlabelled,
        )


def _span(piece: Piece) -> dict[str, float]:
    return {"piece": piece.index, "start_s": piece.start_s, "end_s": piece.end_s}


def _transcript(done: Outcome) -> Transcript:
    """Providers and older workers list no models."""
    part, model = done.as_(Transcript), done.origin.furthest.model_id
    return part if part.models or not model else part.model_copy(update={"models": [model]})


def _is_final(transcript: Transcript) -> bool:
    """False if a model was missing, which may be there the next time."""
    return not transcript.gaps and not any(segment.doubtful for segment in transcript.segments)


def _pieces_at_once(run: Run) -> int:
    """As many pieces as the preferred targets take at once, and one more ready to go."""
    health = run.services.health
    candidates = health.order(run.latest_plan.candidates)
    peers = [each for each in candidates if each.level == candidates[0].level]
    return min(sum(health.of(each).limit(each) for each in peers) + 1, MOST_PIECES_AT_ONCE)


def _combined(origins: dict[Piece, Origin]) -> Origin:
    ordered = [origins[piece] for piece in sorted(origins, key=lambda piece: piece.index)]
    combined = merge_origins(ordered)
    if fell_back := [each for each in ordered if each.fallback_cause]:
        combined.fallback_cause = max(fell_back, key=lambda e: e.furthest.level).fallback_cause
    rated = [
        (piece.seconds, each.confidence)
        for piece, each in origins.items()
        if each.confidence is not None and not piece.silent
    ]
    if rated:
        weighted = sum(seconds * confidence for seconds, confidence in rated)
        combined.confidence = round(weighted / sum(seconds for seconds, _ in rated), 4)
    # A count for only some of the pieces would pass for that of the whole recording.
    for count in ("tokens_input", "tokens_output"):
        if any(getattr(each, count) is None for each in ordered):
            setattr(combined, count, None)
    if len(combined.sources) > 1:
        shares = Counter(each.furthest.name for each in ordered)
        listed = ", ".join(f"{count} on {name}" for name, count in shares.items())
        combined.warnings.append(Notice(code="SEVERAL_TARGETS", message=f"Pieces ran {listed}"))
    return combined

"""Who said what, through all the pieces of a recording.

Each piece's voices are a job apart from its words. So a saved piece holds no voiceprint, a resumed
request only listens for voices again, and words from any target can be labelled.
"""

import asyncio
from dataclasses import dataclass, replace

import numpy as np

from contract.base import Notice
from contract.errors import (
    BadInput,
    CostRefusal,
    DeadlineExceeded,
    NotInstalled,
    PolicyRefusal,
    TargetFailure,
)
from contract.modules.asr_engine import AsrOptions, Segment, Span, SpeakerTurn, Transcript
from contract.voices import Voices, new_key
from deck.alfred.calling.attempts import Attempts
from deck.alfred.run import Run
from media.audio.clustering import Voiceprints, likeness
from media.audio.labelling import assigned, labelled, lettered
from media.audio.pieces import Piece
from providers.base import VoicesJob

Parts = dict[Piece, Transcript]


@dataclass(frozen=True)
class _Heard:
    spans: list[Span]
    prints: Voiceprints


class Speakers:
    """One request's voiceprints are here, in memory, and nowhere else."""

    def __init__(self, run: Run, options: AsrOptions, pieces: list[Piece]) -> None:
        self._options = options
        self._key = AsrOptions(voice_key=new_key())
        self._run = replace(run, options=self._key)
        tracks = len({piece.track for piece in pieces})
        count = options.num_speakers
        self._by_voice = count != 1 and (tracks == 1 or count not in (None, tracks))
        self._heard: dict[Piece, _Heard] = {}
        self._space: str | None = None
        self._cause = "The request stopped before their voices were heard"
        self._hopeless = False
        self._models: list[str] = []
        self._turns: list[SpeakerTurn] = []

    def needs(self, piece: Piece) -> bool:
        return self._by_voice and not piece.silent and not self._hopeless

    async def listen(self, piece: Piece, flac: bytes, span: dict[str, float]) -> None:
        """A failure here costs only the labels."""
        job = VoicesJob(self._run.journal.trace_id, flac, piece.seconds, self._key)
        try:
            outcome = await Attempts(self._run, job, span | {"voices": True}).outcome()
        except TargetFailure as error:
            self._cause = error.message
            return
        except (BadInput, CostRefusal, DeadlineExceeded, NotInstalled, PolicyRefusal) as error:
            self._cause, self._hopeless = error.message, True
            return
        voices = outcome.as_(Voices)
        if self._space is None:
            self._space, self._models = voices.space, [str(outcome.origin.furthest.model_id)]
        if voices.space != self._space:
            self._cause = "The workers have different speaker models"
        else:
            self._heard[piece] = _as_arrays(voices)

    async def labelled(self, parts: Parts) -> Parts:
        """Speakers are numbers until `named` has the joined transcript."""
        if self._by_voice:
            return await asyncio.to_thread(self._labelled_by_voice, parts)
        alone = self._options.num_speakers == 1
        return {
            piece: _with(
                part, [_said_by(each, 0 if alone else piece.track) for each in part.segments]
            )
            for piece, part in parts.items()
        }

    def named(self, transcript: Transcript) -> Transcript:
        own = [
            SpeakerTurn(start=each.start, end=each.end, speaker=each.speaker)
            for each in transcript.segments
            if each.speaker
        ]
        segments, turns = lettered(transcript.segments, self._turns or own)
        if not self._options.word_timestamps:
            segments = [each.model_copy(update={"words": None}) for each in segments]
        models = transcript.models + self._models
        return transcript.model_copy(
            update={"segments": segments, "turns": turns, "models": models}
        )

    def notices(self, transcript: Transcript) -> list[Notice]:
        segments, count = transcript.segments, self._options.num_speakers
        if missing := sum(each.speaker is None for each in segments):
            message = f"{missing} of {len(segments)} segments have no speaker. {self._cause}"
            return [Notice(code="NO_SPEAKERS", message=message)]
        if count and 0 < (found := len({each.speaker for each in segments})) < count:
            message = f"Only {found} of the {count} speakers could be told apart"
            return [Notice(code="FEWER_SPEAKERS", message=message)]
        return []

    def _labelled_by_voice(self, parts: Parts) -> Parts:
        # In order, so that the result does not depend on which piece came back first.
        heard = {piece: self._heard[piece] for piece in sorted(self._heard, key=lambda p: p.index)}
        prints = [each.prints for each in heard.values() if each.spans]
        table = (
            likeness(_joined(prints), self._options.num_speakers)
            if prints
            else np.empty((0, 1), np.float32)
        )
        parts, latest = dict(parts), "0"
        for piece, each in heard.items():
            rows, table = np.split(table, [len(each.spans)])
            turns = assigned(each.spans, rows, self._options.num_speakers)
            self._turns += [_on_the_recordings_clock(turn, piece) for turn in turns]
            # Speech too faint for the segmentation goes to whoever spoke last.
            turns = turns or [SpeakerTurn(start=0, end=0, speaker=latest)]
            latest = max(turns, key=lambda turn: turn.end).speaker
            if (part := parts.get(piece)) and _is_untimed(part, piece, turns):
                self._cause = "Their words came with no times"
            elif part:
                parts[piece] = _with(part, labelled(part.segments, turns))
        return parts


def _on_the_recordings_clock(turn: SpeakerTurn, piece: Piece) -> SpeakerTurn:
    start, end = (min(piece.start_s + time, piece.end_s) for time in (turn.start, turn.end))
    return SpeakerTurn(start=start, end=end, speaker=turn.speaker)


def _is_untimed(part: Transcript, piece: Piece, turns: list[SpeakerTurn]) -> bool:
    """Whether several people's words came as one segment that spans the piece."""
    spans = [(each.start, each.end, bool(each.words)) for each in part.segments]
    return spans == [(0, piece.seconds, False)] and len({turn.speaker for turn in turns}) > 1


def _said_by(segment: Segment, number: int) -> Segment:
    return segment.model_copy(update={"speaker": str(number)})


def _with(part: Transcript, segments: list[Segment]) -> Transcript:
    return part.model_copy(update={"segments": segments})


def _as_arrays(voices: Voices) -> _Heard:
    """They take an eighth of the memory."""
    turns = [turn for group in voices.groups for turn in group]
    means = [np.mean([turn.voiceprint for turn in group], axis=0) for group in voices.groups]
    columns = (
        [turn.voiceprint for turn in turns],
        [turn.end - turn.start for turn in turns],
        [turn.clear_s for turn in turns],
        [mean for mean, group in zip(means, voices.groups, strict=True) for _ in group],
    )
    prints = Voiceprints(*(np.array(column, np.float32) for column in columns))
    return _Heard([Span(start=turn.start, end=turn.end) for turn in turns], prints)


def _joined(prints: list[Voiceprints]) -> Voiceprints:
    return Voiceprints(*map(np.concatenate, zip(*(vars(p).values() for p in prints), strict=True)))

"""The speech engine: a recording and options in, a transcript out."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from contract.base import Notice
from contract.errors import Unsupported
from contract.modules.asr import AsrOptions, Segment, Transcript, Word
from media.audio import SAMPLE_RATE
from worker.settings import Device
from worker.speech import fitting
from worker.speech.activity import WINDOW_S, Activity, Samples, Span
from worker.speech.phrases import Phrase, is_doubtful, read_window
from worker.speech.timing import TimedWord, split_lines, time_words
from worker.speech.whisper import (
    MAX_PROMPT_TOKENS,
    Decoding,
    Encoding,
    Task,
    Whisper,
    is_fitted,
    is_turbo,
)
from worker.store import Model
from worker.work import Answer, Control

_BATCH_WINDOWS = {"cpu": 4, "cuda": 8}
_MOST_REDOS = 6
# Less than this, skipped once and doubtful the second time, is noise such as other people's talk.
_SCRAP_S = 3
# Cutting a segment needs word times, which cost a fifth more. They are spent freely on subtitles.
_LONGEST_SUBTITLE_S = 8
_LONGEST_SEGMENT_S = 15
_UNSPACED_LANGUAGES = {"ja", "lo", "my", "th", "yue", "zh"}


class _Turn(NamedTuple):
    window: Span
    fit: bool
    redos: int = 0


class SpeechEngine:
    def __init__(self, model: Model, device: Device, threads: int) -> None:
        self._model = model
        self._whisper = Whisper(model.folder, device, threads)
        self._fits = fitting.may_fit(model, device)
        self._batch_windows = _BATCH_WINDOWS[device] * (2 if self._fits else 1)
        self.translates = not is_turbo(model.folder)
        silence = np.zeros(SAMPLE_RATE, np.float32)
        Activity(silence)
        if device == "cuda":  # a GPU's faults show only when it is used
            self._whisper.decode(
                [self._whisper.encode(silence)], self._whisper.task("en"), Control().check
            )

    def transcribe(self, audio: Samples, options: AsrOptions, control: Control) -> Answer:
        if options.language and not self._whisper.knows(options.language):
            raise Unsupported(f"{self._model.name} does not know the language {options.language}")
        run = _Transcription(self._whisper, audio, options, control)
        run.finish(self._batch_windows, fit=self._fits and options.task == "transcribe")
        segments = sorted(run.segments, key=lambda segment: segment.start)
        unspaced = options.task == "transcribe" and run.language in _UNSPACED_LANGUAGES
        transcript = Transcript(
            text=("" if unspaced else " ").join(segment.text for segment in segments),
            language=run.language if segments else options.language,
            duration_s=len(audio) / SAMPLE_RATE,
            segments=segments,
            no_speech=not segments,
        )
        warnings = []
        if len(self._whisper.hint_tokens(options.prompt)) > MAX_PROMPT_TOKENS:
            message = f"Only the last {MAX_PROMPT_TOKENS} tokens of the prompt were used"
            warnings.append(Notice(code="PROMPT_TRUNCATED", message=message))
        return Answer(
            data=transcript.model_dump(),
            model=self._model,
            warnings=warnings,
            confidence=min(1, run.probability_sum / run.tokens) if segments else None,
            tokens_output=run.tokens,
        )


class _Transcription:
    """One recording on its way through the model."""

    def __init__(
        self, whisper: Whisper, audio: Samples, options: AsrOptions, control: Control
    ) -> None:
        self._whisper = whisper
        self._audio = audio
        self._options = options
        self._check = control.check
        self._activity = Activity(audio, control.check)
        self.language = options.language
        self.segments: list[Segment] = []
        self.tokens = 0
        self.probability_sum = 0.0

    def finish(self, batch_windows: int, fit: bool) -> None:
        is_long = len(self._audio) > WINDOW_S * SAMPLE_RATE
        windows = self._activity.windows(fitting.LONGEST_CUT_S if fit and is_long else WINDOW_S)
        waiting = deque(_Turn(window, fit) for window in windows)
        while waiting:
            batch = [waiting.popleft() for _ in range(min(batch_windows, len(waiting)))]
            encodings = [self._encode(turn) for turn in batch]
            self._check()
            self.language = self.language or self._detect_language(encodings)
            if not self.language:
                waiting.extendleft(turn._replace(fit=False) for turn in reversed(batch))
                continue
            options = self._options
            task = self._whisper.task(
                self.language, options.task, options.prompt, options.temperature
            )
            decodings = self._whisper.decode(encodings, task, self._check)
            for turn, encoding, decoding in zip(batch, encodings, decodings, strict=True):
                self._check()
                waiting.extend(self._read(turn, encoding, task, decoding))

    def _detect_language(self, encodings: list[Encoding]) -> str | None:
        """None when it takes full windows to tell."""
        language, probability = self._whisper.detect_language(encodings)
        unsure = probability < fitting.LEAST_LANGUAGE_PROBABILITY
        return None if unsure and any(map(is_fitted, encodings)) else language

    def _read(self, turn: _Turn, encoding: Encoding, task: Task, decoding: Decoding) -> list[_Turn]:
        """Keep what can be trusted, and give what is left to do."""
        window = turn.window
        phrases, missed = read_window(
            window, decoding, task, self._activity, may_redo=turn.redos < _MOST_REDOS
        )
        if is_doubtful(window, decoding, phrases, self._activity):
            if is_fitted(encoding):
                return [turn._replace(fit=False)]
            if turn.redos and window.seconds < _SCRAP_S:
                return []
        self._keep(window, encoding, task, decoding, phrases)
        return [_Turn(span, turn.fit, turn.redos + 1) for span in missed]

    def _encode(self, turn: _Turn) -> Encoding:
        self._check()
        start, end = (round(time * SAMPLE_RATE) for time in turn.window)
        return self._whisper.encode(self._audio[start:end], turn.fit)

    def _keep(
        self,
        window: Span,
        encoding: Encoding,
        task: Task,
        decoding: Decoding,
        phrases: list[Phrase],
    ) -> None:
        def add(text: str, span: Span, words: list[TimedWord]) -> None:
            segment = Segment(
                **_times(span),
                text=text,
                words=[_word(word) for word in words] if self._options.word_timestamps else None,
                avg_logprob=round(decoding.avg_logprob, 4),
                no_speech_prob=round(decoding.no_speech_prob, 4),
            )
            self.segments.append(segment)

        phrases = [p for p in phrases if any(map(str.isalnum, task.tokenizer.decode(p.tokens)))]
        tokens = sum(len(phrase.tokens) for phrase in phrases)
        self.tokens += tokens
        self.probability_sum += tokens * math.exp(decoding.avg_logprob)

        timed = self._options.segment_timestamps or self._options.word_timestamps
        longest_s = _LONGEST_SUBTITLE_S if timed else _LONGEST_SEGMENT_S
        spans = [self._activity.trim(phrase.span, margin=0.2) for phrase in phrases]
        too_long = any(span.seconds > longest_s or not span.seconds for span in spans)
        if phrases and (too_long or self._options.word_timestamps):
            for words in time_words(self._whisper, encoding, task, window, phrases, self._activity):
                for line in split_lines(words, longest_s):
                    span = Span(line[0].span.start, line[-1].span.end)
                    add("".join(word.text for word in line), span, line)
        else:
            for phrase, span in zip(phrases, spans, strict=True):
                add(task.tokenizer.decode(phrase.tokens), span, [])


def _word(word: TimedWord) -> Word:
    return Word(**_times(word.span), word=word.text, probability=round(word.probability, 4))


def _times(span: Span) -> dict[str, float]:
    """Rounded down, so that nothing ends after the recording."""
    return {name: math.floor(time * 1000) / 1000 for name, time in span._asdict().items()}

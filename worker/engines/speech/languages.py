"""Which language each window is in, and where it changes inside one."""

from collections import defaultdict
from itertools import groupby, pairwise
from typing import NamedTuple

from worker.engines.speech.activity import Activity, Span
from worker.engines.speech.network import SLICE_S

LIKELY = 0.5
# Noise and a word or two often pass for another language, but seldom this surely and for this long.
_SURE = 0.8
_LEAST_SURE_S = 1.5
# A window of clear speech in one language gets more.
_UNMIXED = 0.9
# Whisper takes silence for English.
_LEAST_SLICE_SPEECH_S = 0.8
_PAUSE_S = 0.1
_LIKE_SPANISH = {"es", "ca", "gl", "it", "pt"}


class Guess(NamedTuple):
    language: str
    probability: float


class _Run(NamedTuple):
    """Slices in one language, from the middle of the first to that of the last."""

    language: str
    span: Span
    weight: float


class Languages:
    """Those heard so far in one recording. They settle the guesses that are unsure."""

    def __init__(self) -> None:
        self._votes: dict[str, float] = defaultdict(float)
        self.established: set[str] = set()
        self._in_slices: set[str] = set()

    @property
    def are_mixed(self) -> bool:
        """Whether two were heard that Whisper does not take for one another."""
        return len(set(map(_family, self.established | self._in_slices))) > 1

    def add(self, guess: Guess, speech_s: float) -> None:
        self._votes[guess.language] += guess.probability * speech_s
        if guess.probability >= _SURE and speech_s >= _LEAST_SURE_S:
            self.established.add(guess.language)

    def add_slices(self, window: Span, slices: list[Guess], activity: Activity) -> None:
        """Where every window has two languages, none of them is established by a whole one."""
        sure = [each for each in _heard(window, slices, activity) if each.weight >= _SURE]
        self._in_slices |= {run.language for run in _joined(sure) if run.span.seconds}

    def suggest(self, language: str, speech_s: float) -> None:
        """For a word or two, which sound like many languages. Only a sure guess outweighs it."""
        if speech_s < _LEAST_SURE_S:
            self._votes[language] += _SURE * speech_s

    def ranked(self) -> list[str]:
        """The established ones first, and the commonest first among equals."""
        return sorted(
            self._votes, key=lambda code: (code not in self.established, -self._votes[code])
        )

    def settle(self, guess: Guess) -> str:
        if guess.probability >= LIKELY and guess.language in self.established:
            return guess.language
        commonest = next(iter(self.ranked()), guess.language)
        # Whisper often takes these for one another, and seldom takes English for any of them.
        if commonest == "en" and guess.language in _LIKE_SPANISH:
            like = (code for code in self.ranked() if code in self.established & _LIKE_SPANISH)
            is_credible = guess.language == "es" or guess.probability >= LIKELY
            return next(like, guess.language if is_credible else commonest)
        return commonest

    def may_change(self, whole: Guess, slices: list[Guess]) -> bool:
        """In a recording of two languages, a hint will do: a brief turn hardly shows in slices."""
        likely = [guess for guess in slices if guess.probability >= LIKELY]
        families = {_family(guess.language) for guess in (whole, *likely)}
        return self.are_mixed and (len(families) > 1 or whole.probability < _UNMIXED)

    def changes(
        self, window: Span, whole: Guess, slices: list[Guess], activity: Activity
    ) -> list[float]:
        """The pauses in which the window goes from one language to another."""
        heard = _heard(window, slices, activity)
        likely = _joined([each for each in heard if each.weight >= LIKELY])
        runs = [run for run in likely if run.language in self.established or run.weight >= _SURE]
        if runs and all(run.language != whole.language for run in runs):
            # Then the whole window's language is in the slices that were unclear.
            unclear = [
                _Run(whole.language, each.span, 0)
                for each in heard
                if not any(run.span.start <= each.span.start <= run.span.end for run in runs)
            ]
            ordered = _joined(sorted(runs + unclear, key=lambda run: run.span))
            runs = [run for run in ordered if run.weight or run.span.seconds]
        cuts = []
        for before, after in pairwise(_joined(runs)):
            cut = activity.pause(Span(before.span.end, after.span.start))
            is_pause = not activity.speech_seconds(Span(cut - _PAUSE_S / 2, cut + _PAUSE_S / 2))
            # A foreign name is no change of language, and a cut inside a phrase costs words.
            if is_pause or min(before.weight, after.weight) >= 2 * _SURE:
                cuts.append(cut)
        return cuts


def _family(language: str) -> str:
    return "es" if language in _LIKE_SPANISH else language


def _heard(window: Span, slices: list[Guess], activity: Activity) -> list[_Run]:
    """A run for each slice that has speech."""
    heard = []
    for index, guess in enumerate(slices):
        start = window.start + index * SLICE_S
        span = Span(start, min(start + SLICE_S, window.end))
        if activity.speech_seconds(span) >= _LEAST_SLICE_SPEECH_S:
            middle = (span.start + span.end) / 2
            heard.append(_Run(guess.language, Span(middle, middle), guess.probability))
    return heard


def _joined(runs: list[_Run]) -> list[_Run]:
    joined = []
    for language, group in groupby(runs, lambda run: run.language):
        _, spans, weights = zip(*group, strict=True)
        joined.append(_Run(language, Span(spans[0].start, spans[-1].end), sum(weights)))
    return joined

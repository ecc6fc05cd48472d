"""IMAGE_GEN. A target draws one picture a job, in its own size, and DECK finishes it."""

import asyncio
import secrets

from contract.base import Notice
from contract.errors import BadInput, DeckError, LimitExceeded
from contract.modules.image_gen import (
    MAX_PROMPT_CHARACTERS,
    MAX_SEED,
    Picture,
    PictureOptions,
    Pictures,
)
from deck.alfred.intake import Content
from deck.alfred.outcome import Outcome
from deck.alfred.run import Run
from deck.alfred.steps import Steps
from deck.alfred.work import Work
from deck.modules.image_gen.finishing import enlargement, finished

# The timeout: two minutes for a provider, and sixteen for a worker, which may have only a CPU.
_WEIGHT = 90
_NOTICEABLE_ENLARGEMENT = 1.5


class ImageWork(Work[PictureOptions]):
    async def check(self, content: Content) -> None:
        content.check_size(self.limits, "json_mb")
        if self.type != "text":
            raise BadInput("payload.content must be one text")
        self._prompt = (await content.text()).strip()
        if len(self._prompt) > MAX_PROMPT_CHARACTERS:
            raise LimitExceeded(f"A prompt may have {MAX_PROMPT_CHARACTERS:,} characters at most")

    async def do(self, run: Run, content: Content) -> Outcome:
        steps, options = Steps(run), self.options
        first_seed = secrets.randbelow(MAX_SEED + 1) if options.seed is None else options.seed
        pictures: list[Picture] = []
        warnings: list[Notice] = []
        for number in range(options.count):
            left = options.count - number
            one = PictureOptions(size=options.size, seed=(first_seed + number) % (MAX_SEED + 1))
            try:
                made = await steps.send(
                    "text", self._prompt.encode(), {"piece": number}, _WEIGHT, one, left
                )
            except DeckError as error:
                if not pictures:
                    raise
                # Return the earlier pictures, since they may have been paid for.
                message = f"{left} of the {options.count} pictures could not be made: {error}"
                warnings.append(Notice(code="GAP", message=message))
                break
            (drawn,) = made.as_(Pictures).images
            pictures.append(await asyncio.to_thread(finished, drawn, options))
            warnings += self._notices(drawn, made.origin.furthest.name)
        coverage = len(pictures) / options.count
        return steps.outcome(Pictures(images=pictures), warnings=warnings, coverage=coverage)

    def _notices(self, drawn: Picture, target: str) -> list[Notice]:
        notices = []
        if drawn.seed is None and self.options.seed is not None:
            notices.append(Notice(code="SEED_IGNORED", message=f"{target} takes no seed"))
        if enlargement(drawn, self.options) > _NOTICEABLE_ENLARGEMENT:
            message = f"{target} drew {drawn.width}x{drawn.height} pixels, which DECK enlarged"
            notices.append(Notice(code="ENLARGED", message=message))
        return notices

"""HASHER. The content is read in chunks, so its size is no matter."""

import hashlib
from typing import BinaryIO

from contract.modules.hasher import Digest, HashOptions
from deck.alfred.intake import Content
from deck.alfred.outcome import Outcome
from deck.alfred.run import Run
from deck.alfred.steps import Steps
from deck.alfred.work import Work
from deck.config.schema import MEGABYTE


class HashWork(Work[HashOptions]):
    def starts_at_once(self, content: Content) -> bool:
        return content.is_short_text

    async def check(self, content: Content) -> None:
        """Any bytes will do."""

    async def do(self, run: Run, content: Content) -> Outcome:
        steps, algorithm = Steps(run), self.options.algorithm
        with await content.open() as file:
            digest = await steps.compute(lambda: _digest(file, algorithm), model=algorithm)
        data = Digest(hash=digest, algorithm=algorithm, size_bytes=content.size_bytes)
        return steps.outcome(data)


def _digest(file: BinaryIO, algorithm: str) -> str:
    digest = hashlib.new(algorithm, usedforsecurity=False)
    while chunk := file.read(MEGABYTE):
        digest.update(chunk)
    return digest.hexdigest()

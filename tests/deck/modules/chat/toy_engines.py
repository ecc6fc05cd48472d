import asyncio
import time
from pathlib import Path

from contract.errors import BadInput
from contract.modules.chat import Delta, completion_of, read_messages
from worker.engines.base import Answer, Engine
from worker.models.store import Model


class Shouter(Engine):
    def __init__(self, host):
        self.model = Model(Path(), "shouter", "1")

    def run(self, task, control):
        if task.content == b"...":
            raise BadInput("Nothing to shout", code="TOO_QUIET")
        return Answer({"text": task.content.decode().upper()}, self.model)


class Napper(Engine):
    """Sleeps for as many seconds as the text says, one job at a time."""

    def __init__(self, host):
        self.model = Model(Path(), "napper", "1")

    def run(self, task, control):
        time.sleep(float(task.content))
        return Answer({"text": "awake"}, self.model)


class Dormitory(Napper):
    """Its jobs sleep at once, as those that share a GPU's batches do."""

    capacity = 12

    async def answer(self, task, control):
        control.begin()
        await asyncio.sleep(float(task.content))
        return Answer({"text": "awake"}, self.model)


class Parrot(Engine):
    """Repeats the last message, word by word. At `wait` it goes on only to be cancelled."""

    def __init__(self, host):
        self.model = Model(Path(), "parrot", "1")

    def run(self, task, control):
        deltas = []
        for word in read_messages(task.content, task.type)[-1].content.split():
            while word == "wait":
                control.check()
                time.sleep(0.01)
            if word == "crash":
                raise RuntimeError(word)
            deltas.append(Delta(text=f"{word} "))
            control.emit(deltas[-1])
        return Answer(completion_of(deltas, "stop").model_dump(), self.model)

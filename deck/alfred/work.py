"""The base class for a module's code in DECK, which checks its input and makes its jobs."""

import asyncio
from pkgutil import resolve_name
from typing import Any, Generic, TypeVar

from contract.base import Block
from contract.errors import NotInstalled
from contract.modules.base import Module
from contract.payload import content_type
from contract.request import Request
from deck.alfred.calling.attempts import Attempts
from deck.alfred.intake import Content, options_for
from deck.alfred.outcome import Outcome
from deck.alfred.parsing import Parser
from deck.alfred.run import Run
from deck.config.schema import Config
from media.text.large_json import check_is_json
from providers.base import ModuleJob

Options = TypeVar("Options", bound=Block)


class Work(Generic[Options]):
    """One request's work. By default it sends the whole content to a target in one job."""

    parses_files = False
    """Set it to start the parsers' server with the module, before any request's deadline runs."""

    def __init__(self, request: Request, options: Options, config: Config) -> None:
        self.options = options
        self.type = content_type(request.payload)
        self.limits = config.limits

    async def check(self, content: Content) -> None:
        """Raise BadInput for content that no target should see.

        It may replace `options`, to tell routing what it has found in the content.
        """
        content.check_size(self.limits, "json_mb")
        if self.type == "text":
            await content.text()
        elif self.type == "structured":
            await self.parser(content).read(check_is_json, await content.read())

    def parser(self, content: Content) -> Parser:
        return Parser(content.user_id, self.limits, content.is_batch)

    def starts_at_once(self, content: Content) -> bool:
        """Whether all that it does before its first step or call is quick, stays inside DECK and
        is done in turn. The request then needs no commit before that one's."""
        return False

    def replay_terms(self, run: Run) -> object:
        """Anything else that the answer depends on, as JSON. A replay needs it to be the same."""
        return None

    async def do(self, run: Run, content: Content) -> Outcome:
        data = await content.read()
        weight = len(data) / (200 if self.type == "text" else 200_000)
        job = ModuleJob(run.journal.trace_id, run.module, self.type, data, self.options, weight)
        return await Attempts(run, job).outcome(run.on_all_sent)


_imported: dict[str, type[Work[Any]]] = {}


def _load(name: str) -> type[Work[Any]]:
    work: type[Work[Any]] = resolve_name(name)
    if work.parses_files:
        from media import sandbox

        sandbox.warm_up()
    return work


async def work_for(module: Module, request: Request, config: Config) -> Work[Any]:
    options = options_for(module, request, config)
    if module.work not in _imported:
        try:
            _imported[module.work] = await asyncio.to_thread(_load, module.work)
        except ImportError:
            if problem := module.missing_extra():
                raise NotInstalled(f"{module.name} cannot run. {problem}") from None
            raise
    return _imported[module.work](request, options, config)

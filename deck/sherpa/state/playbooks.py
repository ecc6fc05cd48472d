"""Playbooks: the stages, modules and resources that give a user's progress its meaning."""

import functools
from collections import Counter
from importlib.resources import files
from typing import Literal, Self

import yaml
from pydantic import Field, model_validator

from contract.base import Block, validate
from contract.boundary import check_json
from contract.errors import BadInput
from deck.sherpa.connections import Connections
from deck.sherpa.events.catalogue import Label
from ledger.db.database import Transaction, as_json


class Resource(Block):
    title: Label
    url: str | None = Field(
        default=None, pattern=r"^https?://", examples=["https://example.com/guide"], max_length=2000
    )
    blocker_type: Label | None = None


class Module(Block):
    id: Label
    title: Label
    weight: float = Field(default=1, gt=0, le=1e6)
    resources: list[Resource] = []


class Stage(Block):
    id: Label
    title: Label | None = None
    modules: list[Module] = Field(min_length=1)
    resources: list[Resource] = []


class Playbook(Block):
    version: Literal[1] = 1
    id: Label
    title: Label | None = None
    language: Literal["es", "en"] = "en"
    stages: list[Stage] = Field(min_length=1)
    resources: list[Resource] = []

    @property
    def modules(self) -> list[Module]:
        return [module for stage in self.stages for module in stage.modules]

    @model_validator(mode="after")
    def _distinct_modules(self) -> Self:
        ((name, count),) = Counter(module.id for module in self.modules).most_common(1)
        if count > 1:
            raise ValueError(f"two modules have the id {name}")
        return self


def parse(source: bytes) -> Playbook:
    try:
        if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(source, yaml.BaseLoader)):
            raise BadInput("A playbook may not use YAML aliases")
        # Every value is read as text, so that an id such as 001 or no stays as it was written.
        document = yaml.load(source, yaml.BaseLoader)  # noqa: S506
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" (line {mark.line + 1})" if mark else ""
        raise BadInput(f"The playbook is not valid YAML in UTF-8{where}") from None
    check_json(document, "playbook")
    if isinstance(document, dict) and document.get("version") == "1":
        del document["version"]
    return validate(Playbook, document, "playbook")


@functools.cache
def example() -> Playbook:
    """Always there, until the owner adds a playbook with its id."""
    return parse((files("deck.sherpa.state") / "example_playbook.yaml").read_bytes())


async def add(database: Connections, source: bytes) -> Playbook:
    playbook = parse(source)
    async with database.transaction("all") as transaction:
        definition = as_json(playbook.model_dump())
        await transaction.run("put_playbook", playbook_id=playbook.id, definition=definition)
    return playbook


async def find(transaction: Transaction, playbook_id: str) -> Playbook | None:
    if row := await transaction.first("playbook", playbook_id=playbook_id):
        return Playbook.model_validate(row["definition"])
    return example() if playbook_id == example().id else None


async def every(database: Connections) -> list[Playbook]:
    async with database.transaction("all") as transaction:
        added = [Playbook(**row["definition"]) for row in await transaction.all("playbooks")]
    return list({each.id: each for each in (example(), *added)}.values())

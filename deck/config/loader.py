"""Reading deployment.yaml, with errors that name their line."""

import logging
import os
import re
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path

import yaml
from pydantic import ValidationError

from contract.errors import SetupUnusable
from deck.config.schema import Config, SettingError, unset_variable
from ledger.store.files import read_file

log = logging.getLogger(__name__)

Where = tuple[str | int, ...]

_DEFAULT = (files("deck.config") / "deployment.yaml").read_bytes()
_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")


class ConfigFile:
    """The policy as it stands now. A broken edit stops work; it never leaves an old policy on."""

    def __init__(self, in_home: Path) -> None:
        named = os.environ.get("DECK_CONFIG")
        self._in_home = in_home
        self._path = Path(named).expanduser().absolute() if named else None
        self._parsed: tuple[bytes, Config] | None = None

    @property
    def name(self) -> str:
        return str(self._path or "the default deployment.yaml")

    def source(self) -> bytes:
        # Once there is a file, its absence is an error: the default may allow more than it did.
        if self._path is None and os.path.lexists(self._in_home):
            self._path = self._in_home
        try:
            return read_file(self._path) if self._path else _DEFAULT
        except OSError as error:
            raise SetupUnusable(f"Cannot read {self.name}: {error.strerror}") from None

    def current(self) -> Config:
        source = self.source()
        if self._parsed is None or self._parsed[0] != source:
            self._parsed = source, parse_config(source, os.environ, self.name)
            for warning in config_warnings(self._parsed[1]):
                log.warning("%s", warning)
        return self._parsed[1]


def parse_config(source: bytes, environment: Mapping[str, str], name: str) -> Config:
    reader = _Reader(environment, name)
    try:
        root = yaml.compose(source, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        # The error's own text quotes the line, which may hold a key.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise reader.error(line, error.problem or "not valid YAML") from None
    except yaml.YAMLError:
        raise reader.error(1, "not UTF-8 text") from None
    if root is None:
        raise reader.error(1, "the file holds no settings")
    try:
        return Config.model_validate(reader.value(root, ()))
    except ValidationError as error:
        fault = error.errors()[0]
        where = tuple(part for part in fault["loc"] if part != "[key]")
        if isinstance(cause := fault.get("ctx", {}).get("error"), SettingError):
            where = cause.where
        problem = _unknown_key(where) if fault["type"] == "extra_forbidden" else fault["msg"]
        raise reader.error_at(where, problem.removeprefix("Value error, ")) from None


def _unknown_key(where: Where) -> str:
    """With a hint for the names that LiteLLM's and OpenAI's own settings have."""
    match where:
        case ("providers", name, "api_key" | "key"):
            return f"unknown key. Store it with `deck vault set {name}`"
        case ("providers", _, "base_url" | "endpoint" | "url"):
            return "unknown key (is it api_base?)"
        case ("providers", _, "model"):
            return "unknown key. Write it as models: {CHAT: MODEL}"
    return "unknown key"


class _Reader:
    """Turns YAML nodes into plain values, expanding variables and noting each value's line."""

    def __init__(self, environment: Mapping[str, str], name: str) -> None:
        self._environment = environment
        self._name = name
        self._lines: dict[Where, int] = {(): 1}

    def error(self, line: int, problem: str) -> SetupUnusable:
        return SetupUnusable(f"{self._name}, line {line}: {problem}", code="INVALID_CONFIG")

    def error_at(self, where: Where, problem: str) -> SetupUnusable:
        known = next(where[:n] for n in range(len(where), -1, -1) if where[:n] in self._lines)
        # Every user gets this error, so it leaves out the address that a budget is kept under.
        if where[:2] == ("budgets", "users") and where[2:]:
            where = ("budgets", "users", "USER", *where[3:])
        return self.error(self._lines[known], f"{'.'.join(map(str, where))}: {problem}")

    def value(self, node: yaml.Node, where: Where) -> object:
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, where)
        if isinstance(node, yaml.SequenceNode):
            for position, item in enumerate(node.value):
                self._lines[*where, position] = item.start_mark.line + 1
            return [self.value(item, (*where, n)) for n, item in enumerate(node.value)]
        # Scalars stay text, and the schema says which are numbers or booleans.
        text = _VARIABLE.sub(self._expand, node.value)
        may_be_unset = where and str(where[-1]).endswith(("endpoint", "api_base", "_key"))
        if (variable := unset_variable(text)) and not may_be_unset:
            raise self.error_at(where, f"the variable {variable} is not set")
        return text

    def _mapping(self, node: yaml.MappingNode, where: Where) -> dict[str, object]:
        mapping = {}
        for key, item in node.value:
            path = (*where, str(key.value))
            repeated = path in self._lines
            self._lines[path] = key.start_mark.line + 1
            if repeated:
                raise self.error_at(path, "this key appears twice")
            if not item.tag.endswith(":null"):
                mapping[str(key.value)] = self.value(item, path)
            elif path[-1] in ("endpoint", "api_base", "providers_allowed", "mode"):
                # A blank value is refused for these, because their defaults would let content go
                # further than the owner may expect.
                raise self.error_at(path, "needs a value")
        return mapping

    def _expand(self, match: re.Match[str]) -> str:
        name, default = match.groups()
        return self._environment.get(name) or (match[0] if default is None else default)


def config_warnings(config: Config) -> list[str]:
    warnings = [
        f"The {service} endpoint {name} is disabled: {variable} is not set"
        for service, settings in config.services
        for name, endpoint in settings.self_hosted.by_name()
        if (variable := unset_variable(endpoint.endpoint))
    ]
    if inline := config.credentials.inline():
        warnings.append(
            f"deployment.yaml gives keys inline ({', '.join(inline)}), which is for development "
            "only. Move them with `deck vault set NAME`."
        )
    return warnings

"""Someone who tries each example of a page in turn, in a folder of sample files."""

import asyncio
import json
import re
import subprocess
from pathlib import Path

import httpx2
import yaml
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from deck.config.loader import config_warnings, parse_config
from deck.penny.frames import read_frame
from deck.sherpa.state import playbooks
from tests.docs.commands import parse_every_deck_in
from tests.docs.manual import ROOT, Block
from tests.support.deck import Deck, contract, eventually

TYPED_AT_A_PROMPT = "AN_ID:a-secret\n"


class Reader:
    def __init__(self, deck: Deck, placeholders: dict[str, str]) -> None:
        self._deck = deck
        self._placeholders = placeholders
        self._python_names: dict[str, object] = {}

    def try_out(self, block: Block) -> None:
        ways = {
            "sh": self._shell,
            "python": self._python,
            "yaml": self._yaml,
            "json": self._json,
            "sql": lambda block: self._deck.sql(block.text),
        }
        if block.is_exempt:
            for command in block.commands if block.kind == "sh" else []:
                parse_every_deck_in(self._filled(command))
        else:
            assert block.kind in ways, f"Nothing checks a block of the kind {block.kind!r}"
            ways[block.kind](block)

    def _filled(self, text: str) -> str:
        for placeholder, value in self._placeholders.items():
            text = re.sub(rf"(?<!\w){re.escape(placeholder)}(?!\w)", value, text)
        return text

    def _runnable(self, text: str) -> str:
        text = self._filled(text)
        elsewhere = set(re.findall(r"\w+://[\w.:-]+", text)) - {self._deck.url}
        assert not elsewhere, "An example that runs may reach only the test's daemon"
        return text

    def _shell(self, block: Block) -> None:
        commands = block.commands
        for command in block.exempt_commands:
            commands.remove(command)
            parse_every_deck_in(self._filled(command))
        # `set -e` would let the left side of `&&` fail.
        script = self._runnable("".join(f"{command} || exit\n" for command in commands))
        bash = ["bash", "-uxo", "pipefail", "-c", script]
        subprocess.run(bash, input=TYPED_AT_A_PROMPT, text=True, check=True, timeout=600)
        for name in re.findall(r"(?:--output|-o|>) ([\w.]+)", script):
            written = list(Path().glob(name.replace(".", "*.")))
            assert written, f"{name} was not written"
            assert all(path.stat().st_size for path in written)

    def _python(self, block: Block) -> None:
        if source := re.match(r"# (\S+\.py)\n", block.text):
            _check_excerpt(block.text[source.end() :], ROOT / source[1])
        else:
            exec(compile(self._runnable(block.text), block.place, "exec"), self._python_names)

    def _yaml(self, block: Block) -> None:
        if "stages" in yaml.safe_load(block.text):
            playbooks.parse(block.text.encode())
        else:
            variables = dict.fromkeys(re.findall(r"\$\{(\w+)", block.text), "set")
            assert not config_warnings(parse_config(block.text.encode(), variables, block.place))

    def _json(self, block: Block) -> None:
        owner = self._deck.owner
        match value := json.loads(self._runnable(block.text)):
            case {"contract_version": _}:
                owner.execute(value)
            case {"type": _}:
                read_frame(block.text)
            case {"datasets": _}:
                payload = {"type": "text", "content": "Me duele la cabeza"}
                reply = owner.execute(contract("CLASSIFIER", payload, context=value))
                assert reply["result"]["data"]["category"] in block.text
            case [{"id": _}, *_]:
                payload = {"type": "structured", "content": value}
                reply = owner.execute(contract("ID_CONSOLIDATION", payload))
                assert len(reply["result"]["data"]["people"]) == 1
            case {"mcpServers": {"deck": server}}:
                asyncio.run(self._use_mcp(server))
            case {"logger": _, "message": message}:
                lines = self._deck.log.splitlines
                logged = eventually(lambda: [line for line in lines() if message in line])
                assert list(json.loads(logged[0])) == list(value)
            case _:
                raise AssertionError("Nothing checks JSON of this shape")

    async def _use_mcp(self, server: dict) -> None:
        async with httpx2.AsyncClient(
            headers=server.get("headers"), timeout=60, trust_env=False
        ) as http:
            transport = (
                streamable_http_client(server["url"], http_client=http)
                if "url" in server
                else stdio_client(StdioServerParameters(**server, env=self._deck.env))
            )
            async with Client(transport) as client:
                assert not (await client.call_tool("get_user_state", {})).is_error


def _check_excerpt(excerpt: str, source: Path) -> None:
    """It must be the file's own text, where a line of `...` stands for any lines."""
    parts = re.split(r"^ *\.\.\.\n", excerpt, flags=re.MULTILINE)
    found = re.search(".*".join(map(re.escape, parts)), source.read_text(), re.DOTALL)
    assert found, f"{source.name} no longer says this"

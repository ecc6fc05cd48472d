"""A real daemon, on a real Postgres, in a home of its own."""

import base64
import json
import os
import ssl
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx
import psutil
import psycopg
import yaml
from psycopg.rows import dict_row

from contract.providers import PROVIDERS
from contract.runtime.folders import cache_folder
from deck.config.vault import Vault
from deck.home import Home
from deck.requests import build_request
from ledger.db.database import SEARCH_PATH
from ledger.embedded import EmbeddedPostgres
from tests.support.merging import merged
from tests.support.ports import new_port
from tests.support.worker import worker_environment

Json = dict[str, Any]

COMMAND = [sys.executable, "-P", "-c", "from deck.cli.main import main; main()"]
KEYS = {"worker": "wk-7f3a91c2e5", "groq": "gsk_4be09d17aa", "openai": "sk-82c6f0b3d4"}


def policy(endpoint: str, api_base: str) -> Json:
    """A worker, then providers that are all at `api_base`."""
    return {
        "services": {"grace": {"self_hosted": {"endpoint": endpoint}}},
        "providers": {name: {"api_base": api_base} for name in PROVIDERS},
        # A review that came due in the middle of a test would add to its calls.
        "audit": {"reviews_per_hour": 0},
    }


def contract(module: str, payload: Json, /, **blocks: Json) -> Json:
    return merged(build_request(module, payload), blocks)


def speech(audio: bytes, options: Json | None = None, **blocks: Json) -> Json:
    content = base64.b64encode(audio).decode()
    payload = {"type": "audio", "encoding": "base64", "content": content, "options": options or {}}
    return contract("ASR_ENGINE", payload, **blocks)


def embedding(content: str | list[str], options: Json | None = None, **blocks: Json) -> Json:
    payload = {"type": "text", "content": content, "options": options or {}}
    return contract("EMBEDDINGS", payload, **blocks)


def eventually(condition: Callable[[], Any], within_s: float = 90) -> Any:
    """The condition's first true value."""
    give_up = time.monotonic() + within_s
    while not (value := condition()):
        assert time.monotonic() < give_up, "The condition never held"
        time.sleep(0.05)
    return value


class Caller(httpx.Client):
    """The HTTP API, as one user."""

    def __init__(
        self, url: str, token: str, user_id: str | None = None, tls: ssl.SSLContext | None = None
    ) -> None:
        super().__init__(
            base_url=url,
            headers={"Authorization": f"Bearer {token}"},
            timeout=300,
            trust_env=False,
            verify=tls or False,
        )
        self.token, self.user_id = token, user_id

    def execute(self, request: object, status: int = 200) -> Json:
        reply = self.post("/v1/execute", content=json.dumps(request))
        assert reply.status_code == status, reply.text
        return reply.json()

    def steps(self, traced: Json | str) -> list[Json]:
        """The rows of a trace, given its id, its request or its response."""
        trace_id = traced if isinstance(traced, str) else traced["envelope"]["trace_id"]
        return self.get(f"/v1/traces/{trace_id}").raise_for_status().json()["steps"]

    def story(self, traced: Json | str) -> list[str]:
        return [f"{step['step_type']} {step['status_code']}" for step in self.steps(traced)]


class Deck:
    def __init__(self, folder: Path, env: Mapping[str, str] | None = None) -> None:
        self.home = Home(folder)
        inherited = {
            name: value
            for name, value in worker_environment().items()
            if name not in ("DECK_CONFIG", "DECK_DATABASE_URL")
        }
        self.env = inherited | {"DECK_HOME": str(folder)} | dict(env or {})
        self.vault = Vault(self.home.vault, self.home.master_key())
        self.policy: Json = {}
        self.process: subprocess.Popen[bytes] | None = None
        self.started_at = 0.0
        self.port = new_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.owner = Caller(self.url, self.home.master_key().owner_token)

    def configure(self, changes: Json) -> None:
        """Edit deployment.yaml, which a running daemon reads before each attempt."""
        self.policy = merged(self.policy, changes)
        draft = self.home.folder / "draft.yaml"
        draft.write_text(yaml.safe_dump(self.policy))
        draft.replace(self.home.config)

    def grace(self, **changes: Any) -> None:
        self.configure({"services": {"grace": changes}})

    def point_at(self, endpoint: str, api_base: str) -> None:
        """Start over with `policy` and KEYS."""
        self.policy = {}
        self.configure(policy(endpoint, api_base))
        self.home.vault.unlink(missing_ok=True)
        for name, key in KEYS.items():
            self.vault.set(name, key)

    def start(self, *options: str) -> None:
        self.started_at = time.time()
        with self.home.log.open("ab") as log:
            self.process = process = subprocess.Popen(
                [*COMMAND, "serve", "--port", str(self.port), *options],
                env=self.env,
                stdout=log,
                stderr=log,
            )

        def is_up() -> bool:
            assert process.poll() is None, self.log
            try:
                return self.owner.get("/health").is_success
            except httpx.TransportError:
                return False

        eventually(is_up, 300)

    def stop(self) -> None:
        if self.process:
            self.process.terminate()
            self.process.wait()

    def kill(self) -> None:
        assert self.process
        self.process.kill()
        self.process.wait()

    def child(self, word: str) -> psutil.Process:
        """The daemon's own child whose command has `word`: worker or postgres."""
        assert self.process
        children = psutil.Process(self.process.pid).children()
        return next(each for each in children if word in map(os.path.basename, each.cmdline()))

    @property
    def log(self) -> str:
        return self.home.log.read_text()

    @property
    def database_url(self) -> str:
        embedded = EmbeddedPostgres(self.home.postgres, cache_folder())
        return self.env.get("DECK_DATABASE_URL", embedded.url)

    def connect(self) -> psycopg.Connection[Json]:
        """As a superuser, whom row-level security does not bind."""
        options = f"-c search_path={SEARCH_PATH}"
        return psycopg.connect(
            self.database_url, autocommit=True, options=options, row_factory=dict_row
        )

    def sql(self, query: str, *values: object) -> list[Json]:
        with self.connect() as connection:
            cursor = connection.execute(query, values or None)
            return [] if cursor.description is None else cursor.fetchall()

    def drop_chores(self) -> None:
        """Embeddings that an earlier test left queued would call the next one's stand-ins."""
        # The job of a daemon that was killed stays "doing" for minutes.
        busy = (
            "SELECT FROM procrastinate_jobs JOIN procrastinate_workers w ON w.id = worker_id"
            " WHERE queue_name = 'sherpa' AND status = 'doing'"
            f" AND last_heartbeat > to_timestamp({self.started_at})"
        )
        give_up = time.monotonic() + 15
        with self.connect() as db:
            db.execute("DELETE FROM chores")
            while db.execute(busy).rowcount and time.monotonic() < give_up:
                time.sleep(0.05)

    def add_user(self, email: str | None = None) -> Caller:
        email = email or f"{os.urandom(6).hex()}@example.com"
        added = self.owner.post("/v1/users", json={"email": email}).raise_for_status().json()
        return Caller(self.url, added["token"], added["user_id"])

    def cli(
        self, *arguments: object, stdin: bytes = b"", status: int | None = 0
    ) -> subprocess.CompletedProcess[str]:
        command = [*COMMAND, *map(str, arguments)]
        done = subprocess.run(command, env=self.env, input=stdin, capture_output=True, timeout=600)
        out, err = done.stdout.decode(), done.stderr.decode()
        assert status in (None, done.returncode), f"{done.returncode}\n{out}\n{err}"
        return subprocess.CompletedProcess(command, done.returncode, out, err)

    def readable(self) -> bytes:
        """Everything that someone with the disk, but not the master key, could read."""
        tables = self.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'deck'")
        rows = [self.sql(f"SELECT t::text FROM {each['tablename']} t") for each in tables]
        files = [
            path.read_bytes()
            for path in self.home.folder.rglob("*")
            if path.is_file() and self.home.postgres not in path.parents
        ]
        return json.dumps(rows, ensure_ascii=False).encode() + b"\n".join(files)


@contextmanager
def new_deck(env: Mapping[str, str] | None = None) -> Iterator[Deck]:
    """A home with no daemon yet. Whatever daemon it has at the end is stopped."""
    with tempfile.TemporaryDirectory(prefix="deck-") as folder:
        deck = Deck(Path(folder), env)
        try:
            yield deck
        finally:
            deck.stop()
            if deck.home.daemon_is_alive():
                deck.cli("stop")


@contextmanager
def running_deck(settings: Json, env: Mapping[str, str] | None = None) -> Iterator[Deck]:
    """With no endpoint in `settings`, it runs the local worker, on whisper-tiny."""
    with new_deck(env) as deck:
        deck.configure(settings)
        deck.start()
        yield deck

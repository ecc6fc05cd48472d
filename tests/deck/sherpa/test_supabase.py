"""A database shaped like Supabase's, behind a pooler, and Supabase's tokens."""

import contextlib
import os
import shutil
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import jwt
import psycopg
import pytest
from aiohttp import web
from cryptography.hazmat.primitives.asymmetric import ec
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from contract.runtime.folders import cache_folder
from ledger.embedded import EmbeddedPostgres
from tests.deck.sherpa.support import MODULE, Person, settled
from tests.support.deck import embedding, eventually, policy, running_deck
from tests.support.fake_server import FakeServer
from tests.support.ports import new_port

SUPABASE = """
CREATE ROLE anon NOLOGIN; CREATE ROLE authenticated NOLOGIN;
CREATE ROLE service_role NOLOGIN BYPASSRLS;
CREATE ROLE project_login LOGIN CREATEROLE CREATEDB BYPASSRLS
    IN ROLE anon, authenticated, service_role;
GRANT CREATE ON DATABASE deck TO project_login;
GRANT ALL ON SCHEMA public TO project_login, anon, authenticated, service_role;
ALTER DEFAULT PRIVILEGES FOR ROLE project_login IN SCHEMA public
    GRANT ALL ON TABLES TO anon, authenticated, service_role;
CREATE SCHEMA extensions AUTHORIZATION project_login;
CREATE EXTENSION vector SCHEMA extensions;
CREATE SCHEMA auth;
CREATE TABLE auth.users (id uuid PRIMARY KEY);
CREATE FUNCTION auth.uid() RETURNS uuid LANGUAGE sql STABLE
    RETURN nullif(current_setting('request.jwt.claim.sub', true), '')::uuid;
GRANT USAGE ON SCHEMA auth, extensions TO project_login, anon, authenticated, service_role;
"""
THEIRS = """
SELECT relname AS name FROM pg_class WHERE relnamespace::regnamespace::text IN ('auth', 'public')
UNION ALL SELECT proname FROM pg_proc WHERE pronamespace::regnamespace::text IN ('auth', 'public')
ORDER BY 1
"""


@contextlib.contextmanager
def pooler(folder, database_url):
    """PgBouncer in transaction mode. It forgets each session's state, and takes no options."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "This test needs PgBouncer: apt-get install pgbouncer"
    port = new_port()
    settings = folder / "pgbouncer.ini"
    settings.write_text(
        f"[databases]\ndeck = host={conninfo_to_dict(database_url)['host']} user=project_login\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = any\npool_mode = transaction\ndefault_pool_size = 4\n"
        "server_reset_query_always = 1\n"
    )
    # It refuses to run as root, and only the server's own account may use the socket.
    account = os.stat(conninfo_to_dict(database_url)["host"]).st_uid  # noqa: PTH116
    settings.chmod(0o644)
    with settings.open() as file:
        command = [program, "-q", "/dev/stdin"]
        process = subprocess.Popen(command, stdin=file, user=account)
    url = f"postgresql://project_login@127.0.0.1:{port}/deck"

    def is_up():
        assert process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with process:
        try:
            eventually(is_up)
            yield url
        finally:
            process.kill()


@pytest.mark.parametrize("pooled", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_everything_runs_and_the_data_api_sees_nothing(tmp_path, pod, api, pooled):
    postgres = EmbeddedPostgres(tmp_path / "postgres", cache_folder())
    postgres.start(print)
    with contextlib.ExitStack() as stack:
        stack.callback(postgres.stop)
        admin = stack.enter_context(psycopg.connect(postgres.url, autocommit=True))
        admin.execute(SUPABASE)
        before = admin.execute(THEIRS).fetchall()
        login = make_conninfo(postgres.url, user="project_login")
        url = stack.enter_context(pooler(tmp_path, postgres.url)) if pooled else login
        deck = stack.enter_context(
            running_deck(policy(pod.url, api.url), {"DECK_DATABASE_URL": url})
        )
        deck.env["DECK_DATABASE_URL"] = postgres.url

        def live(town):
            with Person.of(deck) as person:
                session_id = person.start()
                for _ in range(8):
                    person.event("module_completed", MODULE, session_id=session_id)
                memories = {person.end(session_id)["memory_id"], person.remember(town)}
                assert person.state()["progress_score"] == 35
                assert set(person.found(town)) == memories
                settled(deck, person)
                return person.user_id

        with ThreadPoolExecutor(3) as pool:
            user_id, *_ = pool.map(live, ["Oaxaca", "Leeds", "Lima"])
        batch = deck.owner.post("/v1/batches", json={"requests": [embedding("hola")]}).json()
        path = f"/v1/batches/{batch['batch_id']}"
        eventually(lambda: deck.owner.get(path).json()["status"] == "COMPLETED")
        assert "Traceback" not in deck.log
        assert "ERROR" not in deck.log

        assert admin.execute(THEIRS).fetchall() == before
        with psycopg.connect(login, autocommit=True) as connection:
            connection.execute(f"SET request.jwt.claim.sub = '{user_id}'; SET deck.user_id = 'all'")
            for role in ("anon", "authenticated", "service_role"):
                connection.execute(f"SET ROLE {role}")
                assert str(connection.execute("SELECT auth.uid()").fetchone()[0]) == user_id
                with pytest.raises(psycopg.errors.InsufficientPrivilege):
                    connection.execute("SELECT * FROM deck.memories")
            connection.execute(f"SET ROLE deck_app; SET deck.user_id = '{user_id}'")
            assert connection.execute("SELECT count(*) FROM deck.memories").fetchone() == (2,)


class SupabaseAuth(FakeServer):
    key = ec.generate_private_key(ec.SECP256R1())

    async def answer(self, call, request):
        assert call.path == "/auth/v1/.well-known/jwks.json"
        public = jwt.algorithms.ECAlgorithm.to_jwk(self.key.public_key(), as_dict=True)
        return web.json_response({"keys": [public | {"kid": "one", "alg": "ES256", "use": "sig"}]})

    def token(self, key=key, algorithm="ES256", **changes):
        claims = {
            "iss": f"{self.origin}/auth/v1",
            "aud": "authenticated",
            "sub": str(uuid4()),
            "exp": time.time() + 600,
        }
        return jwt.encode(claims | changes, key, algorithm, headers={"kid": "one"})


def test_supabase_tokens(deck):
    def ask(token):
        return deck.owner.get("/users/me", headers={"Authorization": f"Bearer {token}"})

    secret, email, user_id = "s" * 40, f"{uuid4().hex}@example.com", str(uuid4())
    with SupabaseAuth() as auth:
        assert ask(auth.token()).status_code == 401
        deck.configure({"sherpa": {"supabase": {"url": auth.origin}}})
        for _ in range(2):
            me = ask(auth.token(sub=user_id, email=email)).json()
            assert (me["user_id"], me["email"]) == (user_id, email)
        assert ask(auth.token(email=email)).json()["user_id"] != user_id
        for refused in (
            auth.token(exp=time.time() - 60),
            auth.token(aud="anon"),
            auth.token(iss="https://example.com/auth/v1"),
            auth.token(sub="nobody"),
            auth.token(sub=deck.owner.get("/users/me").json()["user_id"]),
            auth.token(is_anonymous=True),
            auth.token(ec.generate_private_key(ec.SECP256R1())),
            auth.token(None, "none"),
            auth.token(secret, "HS256"),
            "a.b.c",
        ):
            assert ask(refused).status_code == 401
        deck.vault.set("supabase", secret)
        assert ask(auth.token(secret, "HS256")).status_code == 200
        assert ask(auth.token("t" * 40, "HS256")).status_code == 401

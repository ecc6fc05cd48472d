"""The embedded server, for real. Its programs are installed once, into the user's cache."""

import os
import shutil
import signal
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from contract.errors import SetupError
from contract.runtime.folders import cache_folder
from ledger.embedded import EmbeddedPostgres

ROOT = Path(__file__).parents[2]
CACHE = cache_folder()
STRANGER = 54321
OWNER = """
import pathlib, sys
from ledger.embedded import EmbeddedPostgres
server = EmbeddedPostgres(*map(pathlib.Path, sys.argv[1:3]))
server.start(lambda message: None)
print(server.pid, flush=True)
sys.stdin.read()
server.stop()
"""

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def query(server, sql, *parameters):
    with psycopg.connect(server.url, autocommit=True) as db:
        cursor = db.execute(sql, parameters or None)
        return cursor.fetchone()[0] if cursor.description else None


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def family(pid):
    postmaster = psutil.Process(pid)
    return [postmaster, *postmaster.children()]


def alive(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                return True
    return False


def sockets(server):
    return Path(conninfo_to_dict(server.url)["host"])


@contextmanager
def running(folder, cache=CACHE, report=lambda message: None):
    server = EmbeddedPostgres(folder, cache)
    server.start(report)
    try:
        yield server
    finally:
        server.stop()


@contextmanager
def owner_process(folder):
    """A process that holds a server, as the daemon does, and the server's processes."""
    command = [sys.executable, "-c", OWNER, folder, CACHE]
    with subprocess.Popen(
        command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as owner:
        yield owner, family(int(owner.stdout.readline()))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A database made in awkward conditions, which the tests take turns to start."""
    home = tmp_path_factory.mktemp("home") / ("a long name with spaces, commas and 'ñ' " * 4)
    home.mkdir(0o700)
    umask = os.umask(0o077)
    try:
        with pytest.MonkeyPatch.context() as shell:
            for name, value in {
                "LANG": "C",
                "LC_ALL": "xx_XX.ISO-8859-1",
                "PGDATA": "/nonexistent",
                "PGHOSTADDR": "127.0.0.1",
                "PGPORT": "1",
                "PGUSER": "someone",
                "PGCLIENTENCODING": "LATIN1",
                "PGOPTIONS": "-c default_transaction_read_only=on",
                "PGCHANNELBINDING": "require",
            }.items():
                shell.setenv(name, value)
            with running(home / "postgres") as server:
                query(server, "CREATE TABLE notes (body text UNIQUE)")
    finally:
        os.umask(umask)
    return home / "postgres"


@pytest.fixture
def server(folder):
    with running(folder) as server:
        yield server


@pytest.fixture
def offline(monkeypatch):
    for name in ("https_proxy", "HTTPS_PROXY"):
        monkeypatch.setenv(name, "http://127.0.0.1:9")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)


def add_note(server, body):
    query(server, "INSERT INTO notes VALUES (%s)", body)


def has_note(server, body):
    return query(server, "SELECT count(*) FROM notes WHERE body = %s", body) == 1


def test_it_is_postgres_18_with_vectors_unicode_and_fsync(server):
    query(server, "CREATE EXTENSION vector")
    assert query(server, "SELECT '[0,3]'::vector <-> '[4,0]'") == 5
    assert query(server, "SHOW server_version").startswith("18.")
    assert query(server, "SELECT current_database()") == "deck"
    assert query(server, "SELECT upper('ñandú')") == "ÑANDÚ"
    assert query(server, "SELECT to_tsvector('simple', '¿ÑANDÚ?')::text") == "'ñandú':1"
    assert query(server, "SELECT now() AT TIME ZONE 'Europe/Madrid'")
    assert query(server, "SHOW fsync") == query(server, "SHOW synchronous_commit") == "on"


def test_only_its_own_user_can_reach_it(server, folder):
    postmaster = psutil.Process(server.pid)
    assert postmaster.uids().real != 0
    assert query(server, "SHOW listen_addresses") == ""
    assert sockets(server).stat().st_uid == postmaster.uids().real
    for path in (folder.parent, folder, folder / "data", sockets(server)):
        assert stat.S_IMODE(path.stat().st_mode) == 0o700


def test_the_log_holds_no_statement_or_value(server, folder):
    add_note(server, "swordfish")
    for sql in ("INSERT INTO notes VALUES (%s)", "SELECT %s::uuid", "swordfish %s"):
        with pytest.raises(psycopg.Error, match="swordfish"):
            query(server, sql, "swordfish")
    server.stop()
    log = (folder / "server.log").read_text()
    assert "ready to accept connections" in log
    assert "swordfish" not in log


def test_stop_is_clean_despite_an_open_transaction(server, folder):
    processes = family(server.pid)
    db = psycopg.connect(server.url)
    db.execute("SELECT 1")
    server.stop()
    db.close()
    assert not alive(processes)
    assert server.pid is None
    assert not sockets(server).exists()
    assert (folder / "server.log").read_text().endswith("database system is shut down\n")


def test_a_later_start_is_silent_and_needs_no_network(folder, offline):
    url = EmbeddedPostgres(folder, CACHE).url
    reports = []
    with running(folder, report=reports.append) as server:
        assert server.url == url
        assert not has_note(server, "never written")
    assert not reports


def test_it_outlives_the_thread_that_started_it(folder):
    server = EmbeddedPostgres(folder, CACHE)
    with ThreadPoolExecutor() as pool:
        pool.submit(server.start, print).result()
    pid = server.pid
    try:
        query(server, "SELECT pg_sleep(0.5)")
        assert server.pid == pid
    finally:
        server.stop()


def test_a_second_start_is_refused_and_harms_nothing(server, folder):
    pid = server.pid
    with pytest.raises(SetupError, match="Another DECK"):
        EmbeddedPostgres(folder, CACHE).start(print)
    with pytest.raises(SetupError, match="already started"):
        server.start(print)
    assert query(server, "SELECT 1") == 1
    assert server.pid == pid


def test_a_killed_server_comes_back_though_a_backend_is_stuck(server):
    add_note(server, "before the kill")
    pid = server.pid
    db = psycopg.connect(server.url)
    processes = family(pid)
    os.kill(db.info.backend_pid, signal.SIGSTOP)
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: server.pid not in (None, pid))
    db.close()
    assert has_note(server, "before the kill")
    assert not alive(processes)


def test_it_comes_back_when_its_socket_is_swept_away(server):
    pid = server.pid
    shutil.rmtree(sockets(server))
    eventually(lambda: server.pid not in (None, pid))
    assert query(server, "SELECT 1") == 1


def test_no_process_outlives_a_killed_owner(folder):
    with owner_process(folder) as (owner, processes):
        owner.kill()
    eventually(lambda: not alive(processes))


def test_a_start_clears_away_a_server_that_could_not_shut_down(folder):
    with owner_process(folder) as (owner, processes):
        add_note(EmbeddedPostgres(folder, CACHE), "before the crash")
        processes[0].suspend()
        owner.kill()
        with running(folder) as server:
            assert has_note(server, "before the crash")
            assert not alive(processes)


def test_stale_pid_files_that_name_a_live_process_do_no_harm(folder):
    uid = (folder / "data").stat().st_uid
    socket_folder = sockets(EmbeddedPostgres(folder, CACHE))
    socket_folder.mkdir(0o700, exist_ok=True)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=uid) as bystander:
        for path in (folder / "data" / "postmaster.pid", socket_folder / ".s.PGSQL.5432.lock"):
            path.write_text(f"{bystander.pid}\n{folder}\n0\n5432\n\n\n\nready   \n")
        with running(folder) as server:
            assert query(server, "SELECT 1") == 1
        assert bystander.poll() is None


@pytest.mark.parametrize("planted", ["link", "open", pytest.param("foreign", marks=as_root)])
def test_a_planted_socket_folder_is_not_trusted(folder, tmp_path, planted):
    server = EmbeddedPostgres(folder, CACHE)
    path = sockets(server)
    if planted == "link":
        path.symlink_to(tmp_path)
    else:
        path.mkdir(0o700)
    if planted == "open":
        path.chmod(0o777)
    if planted == "foreign":
        os.chown(path, STRANGER, STRANGER)
    try:
        with pytest.raises(SetupError, match=f"{path}.*Remove it"):
            server.start(print)
        assert not list(path.iterdir())
    finally:
        path.unlink() if planted == "link" else path.rmdir()


def test_a_copied_folder_runs_beside_the_original(server, folder, tmp_path):
    add_note(server, "copied")
    server.stop()
    shutil.copytree(folder, tmp_path / "postgres")
    server.start(print)
    pid = server.pid
    with running(tmp_path / "postgres") as copy:
        add_note(copy, "only in the copy")
        assert has_note(copy, "copied")
        assert not has_note(server, "only in the copy")
    assert server.pid == pid


def test_data_that_postgres_rejects_is_kept_and_the_reason_given(tmp_path):
    version = tmp_path / "data" / "PG_VERSION"
    version.parent.mkdir(0o700)
    version.write_text("12\n")
    (version.parent / "postgresql.conf").touch()
    with pytest.raises(SetupError, match=r"incompatible.*server\.log"):
        EmbeddedPostgres(tmp_path, CACHE).start(print)
    assert version.read_text() == "12\n"


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SetupError, match="file/postgres"):
        EmbeddedPostgres(tmp_path / "file" / "postgres", CACHE).start(print)


def test_installing_with_no_network_says_what_to_do(tmp_path, offline):
    with pytest.raises(SetupError, match=r"conda-forge.*DECK_DATABASE_URL"):
        EmbeddedPostgres(tmp_path / "postgres", tmp_path / "cache").start(print)
    assert not (tmp_path / "postgres" / "data").exists()


@pytest.mark.slow
def test_two_first_starts_share_one_installation_in_a_private_cache(tmp_path):
    if os.geteuid() == 0 and subprocess.run(["unshare", "--mount", "true"]).returncode:
        pytest.skip("root may not make mount namespaces here")
    cache = tmp_path / "my cache"
    cache.mkdir(0o700)
    (tmp_path / "one" / "initdb-interrupted").mkdir(parents=True)

    def first_start(name):
        with running(tmp_path / name, cache) as server:
            query(server, "CREATE EXTENSION vector")
            return query(server, "SELECT now() AT TIME ZONE 'Europe/Madrid'")

    umask = os.umask(0o077)
    try:
        with ThreadPoolExecutor() as pool:
            assert all(pool.map(first_start, ["one", "two"]))
    finally:
        os.umask(umask)
    assert len(list(cache.glob("*/bin/postgres"))) == 1
    assert stat.S_IMODE(cache.stat().st_mode) == 0o700
    assert {path.name for path in (tmp_path / "one").iterdir()} == {"data", "server.log"}
    shutil.rmtree(cache)


@as_root
def test_as_root_other_users_are_kept_out(server):
    def can_read(path):
        return not subprocess.run(["test", "-r", path], user="nobody", extra_groups=[]).returncode

    assert can_read("/etc/passwd")
    assert not can_read(sockets(server) / ".s.PGSQL.5432")
    assert not can_read(f"/proc/{server.pid}/cwd/PG_VERSION")
    assert 0 not in psutil.Process(server.pid).gids()

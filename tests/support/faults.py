"""Ways for a running DECK's parts to fail. Each lasts as long as its `with` block."""

import contextlib
from collections.abc import Iterator

import psutil

from tests.support.deck import Deck, eventually
from tests.support.fakes import FakeProvider, FakeRunPod


@contextlib.contextmanager
def server_down(fake: FakeRunPod | FakeProvider, killed: bool) -> Iterator[None]:
    if killed:
        fake.stop()
    fake.behaviour = "hang"
    yield
    fake.behaviour = "ok"
    fake.start()


@contextlib.contextmanager
def stalled(process: psutil.Process, with_children: bool) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for each in (process, *(process.children() if with_children else ())):
            with contextlib.suppress(psutil.NoSuchProcess):
                each.suspend()
                stack.callback(each.resume)
        yield


@contextlib.contextmanager
def deck_killed(deck: Deck) -> Iterator[None]:
    deck.kill()
    yield
    deck.start()


@contextlib.contextmanager
def postgres_killed(deck: Deck) -> Iterator[None]:
    deck.child("postgres").kill()
    yield
    eventually(lambda: deck.owner.get("/v1/traces").is_success)


@contextlib.contextmanager
def read_only(deck: Deck) -> Iterator[None]:
    """As a host does it: for new connections, which stay so until they are closed."""
    with deck.connect() as admin:
        name = admin.info.dbname
        admin.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
        admin.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
            " WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )
        try:
            yield
        finally:
            admin.execute(f"ALTER DATABASE {name} RESET default_transaction_read_only")


@contextlib.contextmanager
def rows_refused(deck: Deck) -> Iterator[None]:
    """Postgres has no room for one step in ten."""
    deck.sql(
        """
        CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN RAISE disk_full; END $$;
        CREATE TRIGGER no_room BEFORE INSERT ON steps
        FOR EACH ROW WHEN (random() < 0.1) EXECUTE FUNCTION no_room()
        """
    )
    yield
    deck.sql("DROP FUNCTION no_room CASCADE")


@contextlib.contextmanager
def files_cut_short(deck: Deck) -> Iterator[None]:
    """The daemon's writes fail past a file's first 1,000 bytes, often in the middle of a piece."""
    daemon = psutil.Process(deck.process.pid)
    usual = daemon.rlimit(psutil.RLIMIT_FSIZE)
    daemon.rlimit(psutil.RLIMIT_FSIZE, (1000, usual[1]))
    yield
    daemon.rlimit(psutil.RLIMIT_FSIZE, usual)

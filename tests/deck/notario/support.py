"""Damaging a sealed log, and putting it back."""

from contextlib import contextmanager

from tests.support.ledgers import unguarded

TABLES = ("steps", "traces", "seals", "subtrees", "checkpoints", "audits", "audit_results")


@contextmanager
def tampering(deck):
    """Everything is put back afterwards."""
    kept = deck.home.folder / "notario/checkpoint"
    note = kept.read_bytes()
    with unguarded(deck) as db:
        for table in TABLES:
            db.execute(f"CREATE TEMPORARY TABLE old_{table} AS TABLE {table}")
        try:
            yield db
        finally:
            for table in TABLES:
                db.execute(f"DELETE FROM {table}; INSERT INTO {table} TABLE old_{table}")
            kept.write_bytes(note)


def cut_to(db, size):
    db.execute(
        "DELETE FROM steps USING seals WHERE seals.run_id = steps.run_id AND first_leaf >= %s",
        [size],
    )
    db.execute("DELETE FROM seals WHERE first_leaf >= %s", [size])
    db.execute("DELETE FROM subtrees WHERE end_leaf > %s", [size])
    db.execute("DELETE FROM checkpoints WHERE tree_size > %s", [size])

"""What a DECK with nothing to do writes to Postgres's log, over two checkpoints."""

import time
from pathlib import Path

from tests.support.deck import running_deck

# Postgres vacuums and analyses its new tables in its first minutes.
SETTLING_S, MEASURED_S = 300, 600
WRITTEN = "SELECT pg_current_wal_lsn() - '0/0' AS bytes"


def run(data: Path | None = None) -> dict:
    with running_deck({}) as deck:
        time.sleep(SETTLING_S)
        (before,) = deck.sql(WRITTEN)
        time.sleep(MEASURED_S)
        (after,) = deck.sql(WRITTEN)
    written = int(after["bytes"] - before["bytes"])
    return {"wal_mb_a_day": round(written / MEASURED_S * 86_400 / 1e6)}

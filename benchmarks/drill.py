"""The long fault drill."""

from pathlib import Path

from tests.support.drill import run_drill


def run(data: Path) -> dict:
    return run_drill(requests=100_000, rounds=3, clients=32, long_outages=True)

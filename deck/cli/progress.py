"""Progress on stderr: a bar with the time left on a terminal, plain lines elsewhere."""

import sys
from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any

from deck.cli.show import note, plain

if TYPE_CHECKING:
    from rich.progress import Progress


def progress_bar() -> "Progress":
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        disable=not sys.stderr.isatty(),
        # A piece of audio may take a minute on a CPU, and the estimate needs a few.
        speed_estimate_period=1800,
    )


def showing_progress(reports: Iterator[dict[str, Any]]) -> None:
    first = next(reports, None)
    if first is None:
        return None
    if not sys.stderr.isatty():
        return _as_lines(chain([first], reports))
    with progress_bar() as bar:
        task = bar.add_task("", total=None)
        for report in chain([first], reports):
            label = plain(report["note"]) or "Working"
            total = report["total_s"] if report["done_s"] else None
            bar.update(task, description=label, total=total, completed=report["done_s"])
    return None


def _as_lines(reports: Iterator[dict[str, Any]]) -> None:
    said = ""
    for report in reports:
        # A download reports its size as it grows; one line for it is enough.
        line = report["note"].partition(":")[0]
        if not line and 0 < report["done_s"] < (total_s := report["total_s"] or 0):
            line = f"{report['done_s'] / total_s:.0%} done"
        if line and line != said:
            note(said := line)

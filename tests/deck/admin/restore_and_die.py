"""`deck restore FILE`, killed at a given point: `python restore_and_die.py FILE POINT`.

POINT is how a progress message begins, or `stored`, `committed` or `half moved`.
"""

import contextlib
import os
import signal
import sys
from pathlib import Path

from deck.admin.backup import restore
from deck.cli import storage
from deck.cli.main import main
from ledger.db import dump

file, point = sys.argv[1:]
put, loading, rename = restore._put, dump.loading, Path.rename


def reach(here):
    if here.startswith(point):
        os.kill(os.getpid(), signal.SIGKILL)


def put_and_reach(*arguments):
    version = put(*arguments)
    reach("stored")
    return version


@contextlib.contextmanager
def load_and_reach(*arguments):
    with loading(*arguments) as loader:
        yield loader
    reach("committed")


def rename_and_reach(path, target):
    rename(path, target)
    if path.parent.name == "restoring":
        reach("half moved")


storage.note, restore._put, dump.loading = reach, put_and_reach, load_and_reach
Path.rename = rename_and_reach
sys.argv = ["deck", "restore", file]
main()

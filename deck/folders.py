"""The files that a person means by a folder. The command line imports this, so it stays light."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

_CLUTTER = re.compile(
    # Hidden files, and the lock and autosave files of Office and of editors.
    r"\..*|~\$.*|#.*#|.*~"
    # Downloads, uploads and saves that have not finished.
    r"|.*\.(tmp|temp|part|partial|filepart|crdownload|opdownload|download|!sync|sw[op]|lock|lck)"
    # What desktops and file servers keep for themselves.
    r"|thumbs\.db|desktop\.ini|icon\r|__macosx|@eadir|#recycle|\$recycle\.bin|lost\+found"
    r"|system volume information",
    re.IGNORECASE | re.DOTALL,
)


def is_clutter(name: str) -> bool:
    return bool(_CLUTTER.fullmatch(name))


def files_in(folder: Path, on_error: Callable[[OSError], None]) -> Iterator[Path]:
    """At any depth, in order. `on_error` is told of each folder that cannot be listed."""
    for parent, folders, names in os.walk(folder, onerror=on_error):
        folders[:] = sorted(name for name in folders if not is_clutter(name))
        paths = (Path(parent, name) for name in sorted(names) if not is_clutter(name))
        # Opening a pipe or a device could wait for ever. A broken link is for the caller to report.
        yield from (path for path in paths if os.path.isfile(path) or not os.path.exists(path))  # noqa: PTH110, PTH113


def storable_name(name: str) -> str:
    """A file's name may hold bytes that are not UTF-8, which JSON and Postgres refuse."""
    return os.fsencode(name).decode(errors="replace")

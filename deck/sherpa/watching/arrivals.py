"""Which files of a folder have finished arriving. It only reads, and every call may block."""

import contextlib
import os
import stat
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

import psutil

from deck.folders import files_in, is_clutter


class Changed(Exception):
    """The file is no longer the one that was seen to be whole."""


class Stamp(NamedTuple):
    size_bytes: int
    modified_ns: int
    changed_ns: int
    """A copy can set the time above. This one moves with every write, and with `chmod`."""

    @classmethod
    def of(cls, status: os.stat_result) -> Self:
        return cls(status.st_size, status.st_mtime_ns, status.st_ctime_ns)


class Arrival(NamedTuple):
    path: Path
    stamp: Stamp

    def open(self) -> BinaryIO:
        """Follows no link: one could lead to any file that the daemon may read, such as its key."""
        with contextlib.ExitStack() as opened:
            folder = None
            for part in self.path.parent.parts:
                folder = os.open(part, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
                opened.callback(os.close, folder)
            flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
            return os.fdopen(os.open(self.path.name, flags, dir_fd=folder), "rb")

    def check(self, file: BinaryIO) -> None:
        if Stamp.of(os.fstat(file.fileno())) != self.stamp:
            raise Changed


class Arrivals:
    def __init__(self, root: Path, left_out: Sequence[Path], quiet_s: float) -> None:
        self.root = root
        self._left_out = left_out
        self._quiet_s = quiet_s
        self._waiting: dict[Path, tuple[Stamp, float]] = {}
        self._taken: dict[Path, Stamp] = {}
        self.problems: dict[Path, str] = {}

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    def scan(self) -> None:
        """Look at the whole folder. Files that were refused get another try."""
        earlier, self.problems = self.problems, {}
        found = list(self._files_at(self.root))
        self.problems |= {path: earlier[path] for path in found if path in earlier}
        self._taken = {path: self._taken[path] for path in found if path in self._taken}
        for path in found:
            self._look_at(path)

    def notice(self, paths: Iterable[Path]) -> None:
        """A folder that is moved in is one change, however much it holds."""
        for path in paths:
            for file in self._files_at(path):
                self._look_at(file)

    def finished(self) -> list[Arrival]:
        """Those that have stayed the same for a while, and that no program has open to write."""
        due = [path for path in self._waiting if self._is_quiet(path)]
        for path in due:
            self._look_at(path)
        quiet = [path for path in due if path in self._waiting and self._is_quiet(path)]
        being_written = _open_for_writing() if quiet else set()
        for path in being_written.intersection(quiet):
            self._waiting[path] = self._waiting[path][0], time.monotonic()
        return [Arrival(path, self._waiting[path][0]) for path in quiet if self._is_quiet(path)]

    def taken(self, arrival: Arrival) -> None:
        """It is not offered again until it changes."""
        del self._waiting[arrival.path]
        self._taken[arrival.path] = arrival.stamp
        self.problems.pop(arrival.path, None)

    def refused(self, arrival: Arrival, cause: str) -> None:
        """It is offered again when it changes, or after the next scan."""
        del self._waiting[arrival.path]
        self.problems[arrival.path] = cause

    def _is_quiet(self, path: Path) -> bool:
        return time.monotonic() - self._waiting[path][1] >= self._quiet_s

    def _files_at(self, path: Path) -> Iterator[Path]:
        def note(error: OSError) -> None:
            if self._is_wanted(folder := Path(error.filename)):
                self.problems[folder] = str(error.strerror)

        if self._is_wanted(path):
            is_folder = os.path.isdir(path) and not os.path.islink(path)  # noqa: PTH112, PTH114
            yield from filter(self._is_wanted, files_in(path, note)) if is_folder else [path]

    def _is_wanted(self, path: Path) -> bool:
        return (
            path.is_relative_to(self.root)
            and not any(map(is_clutter, path.relative_to(self.root).parts))
            and not any(map(path.is_relative_to, self._left_out))
        )

    def _look_at(self, path: Path) -> None:
        earlier = self._waiting.pop(path, None)
        try:
            status = path.lstat()
        except (FileNotFoundError, NotADirectoryError):
            self.problems.pop(path, None)
            return
        except OSError as error:
            self.problems[path] = str(error.strerror)
            return
        stamp = Stamp.of(status)
        # Browsers and scanners make an empty file first, and fill or replace it later.
        if stat.S_ISREG(status.st_mode) and stamp.size_bytes and stamp != self._taken.get(path):
            since = earlier[1] if earlier and earlier[0] == stamp else time.monotonic()
            self._waiting[path] = stamp, since


def _open_for_writing() -> set[Path]:
    """By the processes that the daemon may look into: its own account's, or everyone's as root."""
    return {
        Path(file.path)
        for process in psutil.process_iter(["open_files"])
        for file in process.info["open_files"] or []
        if file.flags & os.O_ACCMODE != os.O_RDONLY
    }

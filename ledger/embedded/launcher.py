"""A script that becomes a Postgres program: launcher.py PARENT UID GID PREFIX PROGRAM [ARG...]

What it does between fork and exec is not safe to do in a process with threads.
"""

import ctypes
import os
import signal
import sys
from pathlib import Path

_ENVIRONMENT = {"PATH": "/usr/bin:/bin", "LC_ALL": "C.UTF-8", "TZ": "UTC"}

_PR_SET_PDEATHSIG = 1
_PR_SET_NO_NEW_PRIVS = 38
_CLONE_NEWNS = 0x20000
_MS_BIND = 0x1000
_MS_REC = 0x4000
_MS_SLAVE = 0x80000


def _call(function: str, *arguments: bytes | int | None) -> None:
    values = [ctypes.c_ulong(value) if isinstance(value, int) else value for value in arguments]
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*values):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _first_closed_folder(prefix: Path, uid: int) -> Path | None:
    """The first folder on the way to `prefix` that the user may not enter."""
    os.seteuid(uid)
    try:
        way = reversed(prefix.parents)
        return next(
            (step for step in way if not os.access(step, os.X_OK, effective_ids=True)), None
        )
    finally:
        os.seteuid(0)


def _mount_programs(prefix: Path, closed: Path) -> None:
    """For this process alone, replace the closed folder with one that holds only `prefix`."""
    _call("unshare", _CLONE_NEWNS)
    _call("mount", None, b"/", None, _MS_REC | _MS_SLAVE, None)
    programs = os.open(prefix, os.O_RDONLY)
    _call("mount", b"deck", bytes(closed), b"tmpfs", 0, b"mode=755")
    os.umask(0o022)
    prefix.mkdir(parents=True)
    _call("mount", b"/proc/self/fd/%d" % programs, bytes(prefix), None, _MS_BIND, None)
    os.close(programs)


def _switch_user(uid: int, gid: int, prefix: Path) -> None:
    os.setgroups([])
    os.setgid(gid)
    if closed := _first_closed_folder(prefix, uid):
        try:
            _mount_programs(prefix, closed)
        except OSError:
            sys.exit(
                f"Postgres does not run as root, and other users may not enter {closed}. Set "
                "DECK_CACHE to a folder that they may enter, such as /var/cache/deck"
            )
    os.setuid(uid)


def main() -> None:
    parent, uid, gid = map(int, sys.argv[1:4])
    prefix = Path(sys.argv[4])
    # A shell starts background jobs with SIGINT ignored.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    if uid != os.geteuid():
        _switch_user(uid, gid, prefix)
    os.umask(0o077)
    if sys.platform == "linux":
        _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        # A change of user clears this, so it comes last. SIGINT is Postgres's fast shutdown.
        _call("prctl", _PR_SET_PDEATHSIG, signal.SIGINT, 0, 0, 0)
    if os.getppid() == parent:
        program = str(prefix / "bin" / sys.argv[5])
        os.execve(program, [program, *sys.argv[6:]], _ENVIRONMENT)  # noqa: S606


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(f"Cannot run {Path(sys.argv[4], 'bin', sys.argv[5])}: {error.strerror}")

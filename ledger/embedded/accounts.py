"""The account that Postgres runs as, since it refuses to run as root."""

import grp
import os
import pwd
from pathlib import Path
from typing import NamedTuple

from contract.errors import SetupError

# Above what useradd hands out, below systemd's dynamic users, and mapped in rootless containers.
_SPARE_IDS = range(61000, 61184)


class Account(NamedTuple):
    uid: int
    gid: int


def server_account(data: Path) -> Account:
    """DECK's own account. Under root it is the data's owner, or else an unused user id."""
    if os.geteuid() != 0:
        return Account(os.geteuid(), os.getegid())
    if data.exists() and (status := data.stat()).st_uid != 0:
        return Account(status.st_uid, status.st_gid or status.st_uid)
    taken = {user.pw_uid for user in pwd.getpwall()} | {group.gr_gid for group in grp.getgrall()}
    for number in _SPARE_IDS:
        if number not in taken:
            return Account(number, number)
    raise SetupError("No user id is free for Postgres: run DECK as an ordinary user")


def initdb_account() -> Account:
    """Unlike the server, initdb insists on a user with a name."""
    if os.geteuid() != 0:
        return Account(os.geteuid(), os.getegid())
    try:
        nobody = pwd.getpwnam("nobody")
    except KeyError:
        raise SetupError(
            "Root needs the user `nobody` to create the database: run DECK as an ordinary user"
        ) from None
    return Account(nobody.pw_uid, nobody.pw_gid)


def chown_tree(folder: Path, user: Account) -> None:
    """The folder itself is changed last, so that its owner shows whether this was completed."""
    if folder.stat().st_uid == user.uid:
        return
    for _, folders, files, parent in os.fwalk(folder):
        for name in folders + files:
            os.chown(name, *user, dir_fd=parent, follow_symlinks=False)
    os.chown(folder, *user)

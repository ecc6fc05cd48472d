"""Where DECK and the worker keep their files."""

import os
from pathlib import Path

import platformdirs


def home_folder() -> Path:
    return _folder("DECK_HOME", "/var/lib/deck", platformdirs.user_data_dir("deck"))


def cache_folder() -> Path:
    return _folder("DECK_CACHE", "/var/cache/deck", platformdirs.user_cache_dir("deck"))


def _folder(variable: str, for_root: str, for_user: str) -> Path:
    # Root's Postgres runs as another user, who cannot enter root's home.
    default = for_root if os.geteuid() == 0 else for_user
    return Path(os.environ.get(variable) or default).expanduser().resolve()

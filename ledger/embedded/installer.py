"""A script that installs conda packages: installer.py PREFIX PACKAGE_CACHE SPEC...

It has a process of its own, so that the solver's memory does not stay in the daemon.
"""

import asyncio
import os
import shutil
import sys
from pathlib import Path

import rattler
from filelock import FileLock


async def _install(prefix: Path, cache: Path, specs: list[str]) -> None:
    staging = prefix.with_name(f"{prefix.name}.partial")
    shutil.rmtree(staging, ignore_errors=True)
    client = rattler.Client([rattler.networking.RetryMiddleware(3)], timeout=600)
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=cache / "repodata", client=client),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records,
        staging,
        cache_dir=cache / "packages",
        client=client,
        show_progress=False,
        execute_link_scripts=False,
        # Programs have their prefix written into them, so it must be the final one.
        alternative_target_prefix=prefix,
    )
    _sync(staging)
    staging.rename(prefix)


def _sync(folder: Path) -> None:
    """Flush every file, so that a prefix which exists after a power cut is complete."""
    for path in folder.rglob("*"):
        if not path.is_symlink():
            descriptor = os.open(path, os.O_RDONLY)
            os.fsync(descriptor)
            os.close(descriptor)


def main() -> int:
    prefix, cache = map(Path, sys.argv[1:3])
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(prefix.with_name(f"{prefix.name}.lock")):
            if not prefix.exists():
                asyncio.run(_install(prefix, cache, sys.argv[3:]))
    except Exception as error:  # noqa: BLE001 - rattler's errors have no common base
        print(error, file=sys.stderr, flush=True)
        return 1
    return 0


if __name__ == "__main__":
    # Rattler's threads can crash an interpreter that is shutting down.
    os._exit(main())

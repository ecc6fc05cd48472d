"""`python -m worker.models.convert KIND SOURCE PRECISION FOLDER`, which reports in JSON lines."""

import json
import os
import shutil
import sys
from pathlib import Path

from filelock import FileLock

from contract.errors import SetupError
from worker.models.convert.fetch import fetch
from worker.models.convert.restart import TorchArrived
from worker.models.store import ORIGIN_FILE, Report, model_files
from worker.parent_exit import exit_with_stdin


def prepare(kind: str, source: str, precision: str, folder: Path, report: Report) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    # The converting process holds the lock, so a draft found here was left by one that was killed.
    with FileLock(f"{folder}.lock"):
        if folder.exists():
            return
        draft = Path(f"{folder}.draft")
        shutil.rmtree(draft, ignore_errors=True)
        original = fetch(source, report)
        report(f"Converting {source}")
        if kind == "speech":
            from worker.models.convert.speech import convert
        elif kind == "language":
            from worker.models.convert.language import convert
        else:
            from worker.models.convert.embeddings import convert
        convert(original.folder, draft, precision, report)
        origin = {"name": original.name, "revision": original.revision}
        (draft / ORIGIN_FILE).write_text(json.dumps(origin))
        for path in model_files(draft):
            with path.open("rb") as file:
                os.fsync(file.fileno())
        draft.rename(folder)


def main() -> int:
    exit_with_stdin()
    # Whatever the libraries print goes to stderr, and stays out of the reports.
    reports = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)

    def send(**message: str) -> None:
        reports.write(json.dumps(message) + "\n")

    kind, source, precision, folder = sys.argv[1:]
    try:
        prepare(kind, source, precision, Path(folder), lambda text: send(progress=text))
    except TorchArrived:
        os.dup2(reports.fileno(), 1)
        os.execv(sys.executable, sys.orig_argv)  # noqa: S606
    except SetupError as error:
        send(error=error.message)
        return 1
    except Exception as error:  # noqa: BLE001 - whatever it is, the owner needs to read it
        send(error=" ".join(f"{type(error).__name__}: {error}".split())[:500])
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())

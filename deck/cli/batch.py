"""Commands for batches."""

from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal
from uuid import UUID

import typer

from contract.errors import BadInput, LimitExceeded
from deck.batches import wording
from deck.batches.export import ResultFiles
from deck.cli.connect import connect
from deck.cli.options import Lang, Mode, ModuleName, Options, Sensitivity, parse_options
from deck.cli.progress import progress_bar
from deck.cli.show import AsJson, local_time, note, plain, print_json, print_table
from deck.folders import files_in
from deck.formats import Format

if TYPE_CHECKING:
    from deck.client import Client
    from deck.client.client import Terms

app = typer.Typer(help="Run a module on many files, in the background.", no_args_is_help=True)

BatchId = Annotated[UUID, typer.Argument(metavar="ID")]
Wait = Annotated[bool, typer.Option("--wait", help="Follow the batch to its end.")]

Reply = Mapping[str, Any]

_DONE = ("SUCCESS", "FALLBACK")
_UNFINISHED = ("PENDING", "RUNNING")


@app.command()
def submit(
    module: ModuleName,
    folder: Annotated[Path, typer.Argument(exists=True, file_okay=False)],
    option: Options = None,
    lang: Lang = None,
    mode: Mode = None,
    sensitivity: Sensitivity = None,
    sequential: Annotated[
        bool, typer.Option("--sequential", help="One at a time, in order.")
    ] = False,
    priority: Annotated[
        Literal["LOW", "NORMAL", "HIGH"], typer.Option(case_sensitive=False)
    ] = "NORMAL",
    deadline: Annotated[
        datetime | None,
        typer.Option(parser=datetime.fromisoformat, metavar="TIME", help="As 2027-01-31T18:00."),
    ] = None,
    remember: Annotated[
        bool, typer.Option("--remember", help="Keep each file as a memory too.")
    ] = False,
    wait: Wait = False,
    as_json: AsJson = False,
) -> None:
    """Queue every file in a folder and its subfolders, and print the batch's id."""
    unlisted: list[OSError] = []
    client, files = connect(), sorted(files_in(folder, unlisted.append))
    for fault in unlisted:
        note(f"{fault.filename}: {fault.strerror}")
    if len(files) > (limit := client.catalogue["limits"]["batch_items"]):
        raise LimitExceeded(
            f"{len(files)} files are over the limit of {limit} (limits.batch_items)"
        )
    options = parse_options(option)
    terms: Terms = {"options": options, "lang": lang, "mode": mode, "sensitivity": sensitivity}
    # Checked first, so that a mistyped option fails before hours of uploading.
    client.route(module, **terms)
    requests = []
    with progress_bar() as bar:
        for path in bar.track(files, description="Storing"):
            try:
                terms["name"] = str(path.relative_to(folder))
                requests.append(client.request(module, path, **terms))
            except BadInput as error:
                note(f"{path}: {error.message}")
    if not requests:
        raise BadInput(f"{folder} holds no file to run")
    batch = client.submit_batch(
        requests, sequential=sequential, priority=priority, deadline=deadline, remember=remember
    )
    if not as_json:
        print(batch["batch_id"], flush=True)
    if wait:
        _show(_follow(client, batch["batch_id"]), as_json, fail_on_faults=True)
    elif as_json:
        print_json(batch)
    else:
        target = "invoices.xlsx" if module.upper() == "FIELD_EXTRACTOR" else "FOLDER"
        note(f"Queued. Next: deck batch status ID --wait, then deck batch export ID {target}")
    raise typer.Exit(len(requests) < len(files) + len(unlisted))


def _follow(client: "Client", batch_id: UUID | str) -> Reply:
    with progress_bar() as bar:
        task, told = bar.add_task("Running"), set[str]()

        def show(batch: Reply) -> None:
            for wait in set(wording.waits(batch)) - told:
                note(wait)
                told.add(wait)
            bar.update(task, description=wording.verdict(batch).text)
            left = sum(batch["counts"].get(status, 0) for status in _UNFINISHED)
            bar.update(task, total=batch["items_total"], completed=batch["items_total"] - left)

        return client.wait_for_batch(batch_id, show)


def _counts(batch: Reply) -> str:
    return ", ".join(f"{count} {status}" for status, count in sorted(batch["counts"].items()))


def _verdict(batch: Reply) -> str:
    return wording.verdict(batch).text.upper()


def _kept_until(batch: Reply) -> str | None:
    return batch["expires_at"] and local_time(batch["expires_at"])


def _remarks(item: Reply) -> list[str]:
    errors = [item["error_message"]] if item["error_message"] else []
    return errors + [f"warning: {each['message']}" for each in item["warnings"]]


def _show(batch: Reply, as_json: bool, fail_on_faults: bool = False) -> None:
    if as_json:
        print_json(batch)
    else:
        print(f"{_verdict(batch)}: {_counts(batch)}")
        for wait in wording.waits(batch):
            print(plain(wait))
        if expired := batch["counts"].get("EXPIRED"):
            print(f"{expired} of the results have expired, and can no longer be exported.")
        if until := _kept_until(batch):
            print(f"Results are kept until {until}.")
        rows = [
            [item["item_index"], item["name"], item["status"], item["trace_id"], remark]
            for item in batch["items"]
            if item["status"] not in ("CANCELLED", "EXPIRED")
            for remark in _remarks(item)
        ]
        if rows:
            print_table(["#", "NAME", "STATUS", "TRACE", "ERROR OR WARNING"], rows)
    if fail_on_faults and batch["counts"].keys() - {*_DONE, *_UNFINISHED}:
        raise typer.Exit(1)


@app.command()
def status(
    batch_id: Annotated[UUID | None, typer.Argument(metavar="[ID]")] = None,
    wait: Wait = False,
    as_json: AsJson = False,
) -> None:
    """Show a batch with its items' errors and warnings, or list the latest batches."""
    client = connect()
    if batch_id:
        batch = _follow(client, batch_id) if wait else client.batch(batch_id)
        _show(batch, as_json, fail_on_faults=wait)
    elif as_json:
        print_json({"batches": client.batches()})
    else:
        rows = (
            [each["batch_id"], _verdict(each), _counts(each), _kept_until(each)]
            for each in client.batches()
        )
        print_table(["BATCH", "STATUS", "ITEMS", "KEPT UNTIL"], rows)


@app.command()
def export(
    batch_id: BatchId,
    path: Annotated[
        Path | None,
        typer.Argument(
            help="A folder, or a file for csv and xlsx. Without one, prints JSON lines."
        ),
    ] = None,
    format_: Annotated[
        Literal["txt", "json", "srt", "vtt", "csv", "xlsx"] | None,
        typer.Option("--format", help="Default: txt for transcripts, else json."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write each item's result to a file, as a.mp3.txt, or all invoices to one spreadsheet."""
    suffix = path.suffix.lower()[1:] if path and not path.is_dir() else None
    if (chosen := format_ or suffix) in ("csv", "xlsx"):
        _export_table(batch_id, path, chosen == "xlsx", as_json)
    else:
        _export_files(batch_id, path, Format(format_) if format_ else None, as_json)


def _export_table(batch_id: UUID, path: Path | None, is_xlsx: bool, as_json: bool) -> None:
    from deck.batches import spreadsheet

    if path is None or path.is_dir():
        raise BadInput("A spreadsheet needs the name of a file: deck batch export ID invoices.xlsx")
    items = list(connect().batch_results(batch_id))
    rows = spreadsheet.rows_of(items)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(spreadsheet.to_xlsx(rows) if is_xlsx else spreadsheet.to_csv(rows))
    missing = sum(item["status"] not in _DONE or item["data"] is None for item in items)
    to_check = sum(bool(row["check"]) for row in rows)
    if as_json:
        counts = {"rows": len(rows), "to_check": to_check, "incomplete": missing}
        print_json({"files": [str(path)], **counts})
    else:
        lacking = f". {missing} of the files have no result, or only a part" if missing else ""
        note(f"Wrote {len(rows)} rows to {path}, {to_check} with something to check{lacking}")
    raise typer.Exit(missing > 0)


def _export_files(
    batch_id: UUID, folder: Path | None, format_: Format | None, as_json: bool
) -> None:
    files, written, missing, gone = ResultFiles(), set[Path](), 0, 0
    for item in connect().batch_results(batch_id):
        name, data = item["name"] or item["item_index"], item["data"]
        if item["status"] not in _DONE or data is None:
            missing += 1
            note(f"{name}: {item['error_message'] or item['status']}")
        had_result = item["status"] in (*_DONE, "EXPIRED") or item["error_code"] == "RESULT_LOST"
        gone += data is None and had_result
        for warning in item["warnings"]:
            note(f"{name}: warning: {warning['message']}")
        if folder is None:
            print_json(item)
        elif data is not None:
            relative, text = files.of(item, format_)
            path = folder / relative
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
            written.add(path)
    if folder and as_json:
        print_json({"files": sorted(map(str, written)), "incomplete": missing})
    elif folder:
        lacking = f". {missing} of the items have no result, or only a part" if missing else ""
        note(f"Wrote {len(written)} files to {folder}{lacking}")
    # A printed JSON line shows its own error, so without a folder only a lost result exits 1.
    raise typer.Exit((missing if folder else gone) > 0)


@app.command()
def retry(batch_id: BatchId, wait: Wait = False, as_json: AsJson = False) -> None:
    """Queue again the items that failed, were cancelled or are partial."""
    client = connect()
    batch = client.retry_batch(batch_id)
    for warning in batch["warnings"]:
        note(warning["message"])
    if not (batch["retried"] or batch["warnings"]):
        note("No item needs a retry")
    _show(_follow(client, batch_id) if wait else batch, as_json, fail_on_faults=wait)
    raise typer.Exit(bool(batch["warnings"]) and not batch["retried"])


@app.command()
def cancel(batch_id: BatchId, as_json: AsJson = False) -> None:
    """Cancel the items that have not finished."""
    _show(connect().cancel_batch(batch_id), as_json)

"""Commands that audit, seal and prove."""

import json
from base64 import b64decode
from pathlib import Path
from typing import Annotated, Any
from uuid import UUID

import typer

from contract.errors import BadInput
from deck.cli.connect import connect
from deck.cli.show import AsJson, local_time, note, print_json, print_table

app = typer.Typer()


@app.command()
def audit(
    days: Annotated[int, typer.Option(min=1, help="How far back to list findings.")] = 7,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1)] = 100,
    as_json: AsJson = False,
) -> None:
    """Audit what is pending, verify the sealed log, and list the latest findings."""
    client = connect()
    reply = client.post("/v1/audit") | client.get("/v1/findings", days=days, limit=limit)
    for warning in reply["warnings"]:
        note(f"warning: {warning}")
    if as_json:
        print_json(reply)
    else:
        _print_audit(reply, days)
    raise typer.Exit(0 if reply["log"]["ok"] else 1)


def _print_audit(reply: dict[str, Any], days: int) -> None:
    light, deep, log = reply["light"], reply["deep"], reply["log"]
    print(f"LIGHT: {light['steps']} new steps, {light['findings']} new findings")
    outcome = f"{deep['reviewed']} reviewed" if deep["status"] == "done" else deep["status"]
    waiting = f", {deep['waiting']} waiting" if deep["waiting"] else ""
    print(f"DEEP: {outcome}{waiting}" + (f". {deep['reason']}" if deep["reason"] else ""))
    if log["ok"]:
        print(f"SEALS: {log['steps']} steps are as they were sealed")
    else:
        print(f"SEALS: the sealed log is damaged. Problems: {log['problem_count']}")
    print(f"Findings in the last {days} days: {reply['total']}")
    if reply["findings"]:
        columns = ("trace_id", "auditor", "rule", "message")
        rows = (
            [local_time(each["found_at"]), *(each[name] for name in columns)]
            for each in reply["findings"]
        )
        print_table(["TIME", "TRACE", "BY", "RULE", "FINDING"], rows)


@app.command()
def seal(
    export: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Write the public key, checkpoint and anchor there."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Audit what is pending, then seal it."""
    reply = connect().post("/v1/seal")
    if export:
        _export_head(reply, export)
    for warning in reply["warnings"]:
        note(f"warning: {warning}")
    if as_json:
        return print_json(reply)
    print(f"Sealed {reply['sealed']} steps. The log has {reply['tree_size']} leaves.")
    if found := reply["light"]["findings"]:
        note(f"warning: the audit has new findings ({found}). `deck audit` lists them.")
    if anchor := reply["anchor"]:
        print(f"Anchor of the first {anchor['tree_size']}: {anchor['tx_ref'] or 'pending'}")
    return None


def _export_head(head: dict[str, Any], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "public.pem").write_bytes(head["public_key"].encode())
    if head["checkpoint"]:
        (folder / "checkpoint").write_bytes(head["checkpoint"].encode())
    if anchor := head["anchor"]:
        (folder / "anchored").write_bytes(anchor["checkpoint"].encode())
        (folder / "anchored.ots").write_bytes(b64decode(anchor["ots"]))


@app.command()
def proof(trace_id: Annotated[UUID, typer.Argument(metavar="ID")], as_json: AsJson = False) -> None:
    """Print a trace's sealed rows and their proof, as JSON."""
    proven = connect().get(f"/v1/traces/{trace_id}/proof")
    print(json.dumps(proven, indent=None if as_json else 2))


@app.command()
def verify(
    proof: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Check this proof alone, with no daemon.")
    ] = None,
    key: Annotated[
        Path | None,
        typer.Option(
            "--key", "--public-key", metavar="FILE", help="For --proof. Default: this home's."
        ),
    ] = None,
    checkpoint: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="An exported checkpoint that the log must still hold."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check that no sealed row was changed, removed or added, and that stored files are whole."""
    if (checkpoint and proof) or (key and not proof):
        raise typer.BadParameter("--key goes with --proof, and --checkpoint without it")
    if proof:
        report = _check_proof(proof, key)
    else:
        kept = checkpoint.read_text("utf-8", "replace") if checkpoint else None
        report = connect().post("/v1/verify", {"checkpoint": kept})
    if as_json:
        print_json(report)
    elif report["ok"]:
        erased = f" ({report['erased_steps']} erased)" if report["erased_steps"] else ""
        signed = (
            f" of trace {report['trace_id']}, signed at {report['signed_at']}," if proof else ""
        )
        print(f"{report['steps']} steps{erased}{signed} are as they were sealed.")
        if not proof:
            print("Every stored file is whole.")
    else:
        columns = ("problem", "trace_id", "step_id", "message")
        rows = ([each[name] for name in columns] for each in report["problems"])
        print_table(["PROBLEM", "TRACE", "STEP", "DETAIL"], rows)
        note(f"Verification failed. Problems: {report['problem_count']}")
    raise typer.Exit(0 if report["ok"] else 1)


def _check_proof(path: Path, key: Path | None) -> dict[str, Any]:
    from contract.base import validate
    from contract.runtime.folders import home_folder
    from deck.notario import checkpoints, proofs

    key_file = key or home_folder() / "notario" / "public.pem"
    if not (key or key_file.exists()):
        raise BadInput("Name the log's public key with --key. A proof cannot vouch for itself.")
    try:
        given = json.loads(path.read_bytes(), object_pairs_hook=_refuse_duplicate_keys)
        json.dumps(given, ensure_ascii=False).encode()  # Raises on a lone surrogate.
    except (ValueError, RecursionError):
        raise BadInput(f"{path} is not a proof: it is not valid JSON") from None
    return proofs.check(
        validate(proofs.Proof, given, "proof"), checkpoints.from_pem(key_file.read_bytes())
    )


def _refuse_duplicate_keys(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """With a key given twice, a person could read one value while the check used the other."""
    if len(fields := dict(pairs)) < len(pairs):
        raise BadInput("The proof gives one field twice")
    return fields

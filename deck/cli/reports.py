"""Commands that look at DECK and its ledger."""

from collections.abc import Callable
from typing import Annotated
from uuid import UUID

import typer

from contract.errors import DeckError
from deck.cli.connect import connect
from deck.cli.options import Mode, ModuleName, Options, Sensitivity, parse_options
from deck.cli.show import AsJson, local_time, money, note, print_json, print_table, seconds
from deck.requests import Json

app = typer.Typer()


@app.command()
def modules(as_json: AsJson = False) -> None:
    """List the modules, and whether each can run."""
    reply = connect().catalogue
    if as_json:
        return print_json(reply)
    return print_table(
        ["MODULE", "VERSION", "INPUT", "STATE"],
        (
            [
                each["module"],
                each["version"],
                ", ".join(each["capabilities"]["payload_types"]),
                each["reason"] or "available",
            ]
            for each in reply["modules"]
        ),
    )


@app.command()
def route(
    module: ModuleName,
    mode: Mode = None,
    sensitivity: Sensitivity = None,
    option: Options = None,
    as_json: AsJson = False,
) -> None:
    """Explain where a request would go, without running it."""
    plan = connect().route(
        module, options=parse_options(option), mode=mode, sensitivity=sensitivity
    )
    if as_json:
        print_json(plan)
    else:
        cap = plan["max_cost_per_request"]
        capped = "no cost cap" if cap is None else f"at most {money(cap)}"
        print(f"{module}: {plan['mode']} mode, {plan['sensitivity']} content, {capped}")
        columns = ["level", "target", "tier", "model", "endpoint", "breaker"]
        rows = ([attempt.get(column) for column in columns] for attempt in plan["attempts"])
        print_table([column.upper() for column in columns], rows)
        for name, reason in plan["skipped"].items():
            print(f"Not used: {name} {reason}")
    for warning in plan["warnings"]:
        note(f"warning: {warning['message']}")
    raise typer.Exit(0 if plan["attempts"] else 1)


@app.command()
def log(
    limit: Annotated[int, typer.Option("--limit", "-n", min=1)] = 20,
    external: Annotated[
        bool, typer.Option("--external", help="List what left, and for which provider.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List the latest requests, newest first."""
    path, show = ("/v1/external", _print_calls) if external else ("/v1/traces", _print_requests)
    reply = connect().get(path, limit=limit)
    _report(reply, print_json if as_json else show)
    if not as_json and len(reply["calls" if external else "requests"]) == limit:
        note(f"These are the latest {limit}. Raise --limit for any before them.")


def _report(reply: Json, show: Callable[[Json], None]) -> None:
    """Warnings say that the log is damaged. Rows may then be missing, so the command fails."""
    show(reply)
    if warnings := reply.get("warnings"):
        note(f"warning: {' '.join(warnings)}")
        raise typer.Exit(1)


def _print_requests(reply: Json) -> None:
    print_table(
        ["TIME", "TRACE", "MODULE", "STATUS", "PROVIDER", "TOOK", "COST", "NOTE"],
        (
            [
                local_time(each["timestamp_created"]),
                each["trace_id"],
                each["module_name"],
                *_outcome(each),
                seconds(each["duration_ms"]),
                money(each["cost_units"]),
                each["error_code"] or each["human_readable"],
            ]
            for each in reply["requests"]
        ),
    )


def _outcome(request: Json) -> tuple[str, str | None]:
    """Its status, and who answered or was last tried."""
    if request["damage"]:
        return "DAMAGED", None
    if request["step_type"] == "COMPLETE" and request["target"] is None:
        return "SUCCESS", "(replayed)"
    return request["status_code"], request["target"]


def _print_calls(reply: Json) -> None:
    if not (reply["calls"] or reply.get("warnings")):
        return note("No call to a provider or a webhook is on record.")
    named = ("trace_id", "provider_used", "model_id", "module_name", "data_sensitivity")
    return print_table(
        ["TIME", "TRACE", "PROVIDER", "MODEL", "MODULE", "LEVEL", "SENT", "STATUS", "COST", "NOTE"],
        (
            [
                local_time(each["timestamp_created"]),
                *(each[name] for name in named),
                _what_was_sent(each),
                each["status_code"],
                money(each["cost_units"]),
                each["human_readable"],
            ]
            for each in reply["calls"]
        ),
    )


@app.command()
def trace(trace_id: Annotated[UUID, typer.Argument(metavar="ID")], as_json: AsJson = False) -> None:
    """Show every step of a trace, and check them against their seals."""
    reply = connect().get(f"/v1/traces/{trace_id}")
    if as_json:
        print_json(reply)
    else:
        _print_steps(reply["steps"])
    if damage := reply.get("damage"):
        note(f"The trace is damaged. {'. '.join(damage)}. Run: deck audit")
        raise typer.Exit(1)


def _print_steps(steps: list[Json]) -> None:
    def remark(step: Json) -> str | None:
        if step["error_code"]:
            return f"{step['error_code']}: {step['error_message']}"
        if first := (step["detail"] or {}).get("replayed_from"):
            return f"Replayed from {first}"
        return str(step["model_id"] or step["output_ref"] or "") or None

    print_table(
        ["#", "STEP", "STATUS", "PROVIDER", "TOOK", "COST", "NOTE"],
        (
            [
                *(step.get(name) for name in ("step_index", "step_type", "status_code", "target")),
                seconds(step["duration_ms"]),
                money(step["cost_units"]) if step["step_type"] == "TRANSFORM" else None,
                remark(step),
            ]
            for step in steps
        ),
    )


@app.command()
def costs(days: Annotated[int, typer.Option(min=1)] = 30, as_json: AsJson = False) -> None:
    """Show what was spent by UTC day, module and provider, and how much of each budget."""
    _report(connect().get("/v1/costs", days=days), print_json if as_json else _print_costs)


def _print_costs(reply: Json) -> None:
    columns = ["day", "module", "provider", "calls", "answered"]
    print_table(
        [*(column.upper() for column in columns), "COST"],
        ([*(row[column] for column in columns), _cost(row)] for row in reply["rows"]),
    )
    unknown = (
        f", plus {reply['unknown_costs']} calls of unknown cost" if reply["unknown_costs"] else ""
    )
    print(f"Total: {money(reply['total_usd'])}{unknown}")
    if reply["self_hosted_share"] is not None:
        print(f"Self-hosted: {reply['self_hosted_share']:.0%} of answered calls")
    if (budgets := reply.get("budgets", [])) is None:
        note("warning: Budgets are unknown while the settings are faulty. Run: deck doctor")
    for budget in budgets or []:
        print(_budget(budget))


def _budget(budget: Json) -> str:
    whose = budget["user"] or "shared by everyone"
    limit, spent = money(budget["limit_usd"]), budget["spent_usd"]
    used = f"a limit of {limit}" if spent is None else f"{money(spent)} spent of {limit}"
    line = f"{budget['period'].capitalize()} budget ({whose}): {used}"
    if refused := budget["refused_usd"]:
        return f"{line}. A call of {money(refused)} was refused today, and would not fit"
    return line


def _cost(row: Json) -> str:
    """If some costs are unknown and the rest are zero, the sum is unknown and not zero."""
    if not row["unknown_costs"]:
        return money(row["cost_usd"])
    return f"at least {money(row['cost_usd'])}" if row["cost_usd"] else money(None)


@app.command()
def doctor(as_json: AsJson = False) -> None:
    """Check the policy, the ledger, the storage and each target."""
    try:
        checks = connect().get("/v1/doctor")["checks"]
    except DeckError as error:
        checks = [{"name": "daemon", "state": "failed", "detail": error.message}]
    if as_json:
        print_json({"checks": checks})
    else:
        print_table(["CHECK", "STATE", "DETAIL"], (list(check.values()) for check in checks))
    raise typer.Exit(any(check["state"] == "failed" for check in checks))


def _what_was_sent(call: Json) -> str:
    kinds = (call["part"] or {}).get("masked")
    if kinds is None:  # The filter was off, or the row is from before kinds were recorded.
        return f"masked {call['input_type']}" if call["masked"] else call["input_type"]
    return f"{call['input_type']}, {', '.join(kinds) or 'nothing'} masked"

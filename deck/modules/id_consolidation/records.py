"""From ID_CONSOLIDATION's JSON to its answer. A child process does this for a large list."""

from typing import Any

from contract.base import validate
from contract.errors import BadInput, LimitExceeded
from contract.modules.id_consolidation import (
    MAX_RECORDS,
    ConsolidationOptions,
    People,
    Record,
    Records,
)
from contract.payload import read_json
from deck.modules.id_consolidation.matching import Matching, record_ids


def check_records(data: bytes) -> None:
    read_records(read_json(data))


def people_in(data: bytes, options: ConsolidationOptions) -> People:
    return Matching(read_records(read_json(data)), options).people()


def read_records(value: Any) -> list[Record]:
    """A list of records, or an object that has one under `records`."""
    listed = value.get("records") if isinstance(value, dict) else value
    if not isinstance(listed, list):
        raise BadInput("payload.content must be a list of records")
    if len(listed) > MAX_RECORDS:
        raise LimitExceeded(f"{len(listed):,} records are over the limit of {MAX_RECORDS:,}")
    records = validate(Records, {"records": listed}).records
    first_with: dict[object, int] = {}
    for index, name in enumerate(record_ids(records)):
        if (first := first_with.setdefault(name, index)) != index:
            raise BadInput(f"The records at positions {first} and {index} have the same id")
    return records

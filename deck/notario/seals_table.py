"""The tables `seals` and `subtrees`, which hold the Merkle log, and the steps that it seals."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from uuid import UUID

from deck.notario import merkle
from deck.notario.leaves import SealedStep
from deck.notario.merkle import Span
from ledger.db.database import Transaction
from ledger.log.paging import MOST_REQUESTS, fit_page, without_sorting


@dataclass(frozen=True)
class Unsealed:
    """An audited request that awaits its seal."""

    position: int
    run_id: str
    trace_id: UUID
    user_id: UUID
    steps: int
    is_sealed: bool | None


@dataclass(frozen=True)
class NewSeal:
    """Either a request, with a leaf for each step, or one tombstone."""

    first_leaf: int
    user_id: UUID
    hashes: bytes
    tags: bytes
    run_id: UUID | None = None
    trace_id: UUID | None = None
    step_ids: bytes | None = None
    personal_hashes: bytes | None = None
    salt: bytes | None = None
    tombstone: str | None = None


@dataclass(frozen=True)
class Seal:
    """A stored seal. Each column of bytes but the salt joins one value for each leaf."""

    first_leaf: int
    hashes: bytes
    tags: bytes
    run_id: str | None
    trace_id: str | None
    step_ids: bytes | None
    personal_hashes: bytes | None
    salt: bytes | None
    tombstone: str | None
    tombstone_leaf: int | None
    erased_by: str | None
    """If the request was erased, the text of the tombstone at `tombstone_leaf`."""

    @property
    def steps(self) -> int:
        return len(self.hashes) // merkle.HASH_BYTES


@dataclass(frozen=True)
class TraceRuns:
    step_count: int | None
    run_ids: list[UUID]
    """Its requests that still have a step or a seal."""


async def lock(transaction: Transaction) -> None:
    """Nothing else adds to the log until the transaction ends."""
    await transaction.run("lock_seals")


async def unsealed(transaction: Transaction, after: int) -> Sequence[Unsealed]:
    async with without_sorting(transaction):
        rows = await transaction.rows(Unsealed, "unsealed", after=after, limit=MOST_REQUESTS)
    return fit_page(rows)


async def mark_sealed(transaction: Transaction, requests: Sequence[Unsealed]) -> None:
    await transaction.run("mark_sealed", positions=[each.position for each in requests])


async def steps_by_run(
    transaction: Transaction, requests: Iterable[Unsealed | Seal]
) -> dict[str | None, list[SealedStep]]:
    steps: dict[str | None, list[SealedStep]] = {each.run_id: [] for each in requests}
    for step in await transaction.all("sealed_forms", run_ids=list(filter(None, steps))):
        steps[step["run_id"]].append(step)
    return steps


async def add(transaction: Transaction, seals: list[NewSeal], batch_id: UUID) -> None:
    columns = {each.name: [getattr(seal, each.name) for seal in seals] for each in fields(NewSeal)}
    await transaction.run("add_seals", batch_id=batch_id, **columns)


async def after(transaction: Transaction, leaf: int, limit: int = MOST_REQUESTS) -> Sequence[Seal]:
    """The next page of the log."""
    async with without_sorting(transaction):
        return fit_page(await transaction.rows(Seal, "seals_after", after=leaf, limit=limit))


async def of_runs(transaction: Transaction, run_ids: list[UUID]) -> list[Seal]:
    return await transaction.rows(Seal, "seals_of_runs", run_ids=run_ids)


async def runs_of_trace(transaction: Transaction, trace_id: UUID, user_id: UUID) -> TraceRuns:
    return TraceRuns(**await transaction.one("runs_of_trace", trace_id=trace_id, user_id=user_id))


async def of_stand_in(transaction: Transaction, stand_in: UUID, after: int) -> dict[int, str]:
    """The next page of erased requests: each seal's first leaf, and its run's id."""
    rows = await transaction.all("seals_of_stand_in", user_id=stand_in, after=after)
    return {row["first_leaf"]: row["run_id"] for row in rows}


async def link_tombstones(transaction: Transaction, leaves: list[int], first: int) -> None:
    """The seals that begin at `leaves` get the tombstones from leaf `first` on, in order."""
    await transaction.run("link_tombstones", leaves=leaves, first_tombstone=first)


async def leaf_hashes(transaction: Transaction, first: int, end: int) -> dict[int, bytes]:
    return {
        index: hashed
        for row in await transaction.all("leaf_hashes", first=first, end=end)
        for index, hashed in enumerate(merkle.split(row["hashes"]), row["first_leaf"])
    }


async def add_subtrees(transaction: Transaction, roots: dict[Span, bytes]) -> None:
    firsts, ends = map(list, zip(*roots, strict=True))
    await transaction.run("add_subtrees", firsts=firsts, ends=ends, hashes=list(roots.values()))


async def subtree(transaction: Transaction, first: int, end: int) -> bytes:
    """Empty if it is missing."""
    row = await transaction.first("subtree", first=first, end=end)
    return row["hash"] if row else b""


async def subtrees_between(transaction: Transaction, after: int, end: int) -> dict[Span, bytes]:
    rows = await transaction.all("subtrees_between", after=after, end=end)
    return {(row["first_leaf"], row["end_leaf"]): row["hash"] for row in rows}

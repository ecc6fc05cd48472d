"""Checking sealed steps against the log, and the log against every checkpoint."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from uuid import UUID

from contract.base import Record
from deck.notario import checkpoints, checkpoints_table, damage_table, leaves, merkle, seals_table
from deck.notario.checkpoints import BrokenSeal, Checkpoint
from deck.notario.checkpoints_table import StoredCheckpoint
from deck.notario.damage_table import MOST_PROBLEMS, Problem
from deck.notario.key_store import TAG_BYTES, KeyStore
from deck.notario.leaves import SealedStep
from deck.notario.log import Subtrees
from deck.notario.seals_table import Seal
from ledger.db.database import Database, Transaction
from ledger.log.paging import LONG_LIMIT_S

FIRST_RUN = UUID(int=0)
_FIRST, _LAST = -(2**63), 2**63 - 1


class Verification(Record):
    ok: bool
    tree_size: int
    steps: int
    erased_steps: int
    problem_count: int
    problems: list[Problem]


async def verify(
    database: Database, key_store: KeyStore, exported_note: str | None = None
) -> Verification:
    check = LogCheck(key_store)
    if exported_note is not None:
        check.expect(checkpoints.read(exported_note, key_store.public_key, "The given checkpoint"))
    async with database.transaction("all", LONG_LIMIT_S) as transaction:
        await seals_table.lock(transaction)
        await check.leaves(transaction)
        check.add(await damage_table.added_steps(transaction, FIRST_RUN, None))
    return check.report()


def request_problems(key_store: KeyStore, seal: Seal, steps: list[SealedStep]) -> Iterator[Problem]:
    """How a request's steps differ from its seal."""
    hashes, step_ids = merkle.split(seal.hashes), merkle.split(seal.step_ids or b"", 16)
    personal = merkle.split(seal.personal_hashes or b"")
    tags = merkle.split(seal.tags, TAG_BYTES)
    trace_id, run_id = seal.trace_id, seal.run_id
    first, salt = seal.first_leaf, seal.salt
    if not 0 < len(hashes) == len(step_ids) == len(personal) == len(tags):
        yield Problem("log", f"The seal at leaf {first} is damaged", trace_id, None, run_id)
        return
    unmatched = {step["step_id"].replace("-", ""): step for step in steps}
    for place, (step_id, hashed) in enumerate(zip(step_ids, hashes, strict=True)):
        step = unmatched.pop(step_id.hex(), None)
        if step is None:
            problem = "removed", "A sealed step is gone"
        elif salt is None and not leaves.is_erased(step, seal.erased_by):
            problem = "changed", "A step has lost its salt, and is not as a tombstone left it"
        elif (
            (salt is not None and leaves.personal_hash(step, salt) != personal[place])
            or leaves.step_hash(step, place, len(hashes), personal[place]) != hashed
            or key_store.tag(first + place, hashed) != tags[place]
        ):
            problem = "changed", "A step is not as it was sealed"
        else:
            continue
        yield Problem(*problem, trace_id, str(UUID(bytes=step_id.ljust(16, b"\0"))), run_id)
    for step in unmatched.values():
        joined = "A step joined its request after the seal"
        yield Problem("added", joined, step["trace_id"], step["step_id"], run_id)


class LogCheck:
    """A check of the whole log, or of a part. Its transaction must hold `seals_table.lock`."""

    def __init__(self, key_store: KeyStore) -> None:
        self._key_store = key_store
        self._tree = merkle.Tree()
        self._expected: dict[int, list[Checkpoint]] = defaultdict(list)
        self._end = 0
        self._diverged = False
        """After one missing or replaced leaf every later root differs, which says nothing new."""
        self._signed_size = self._steps = self._erased_steps = self._problem_count = 0
        self.problems: list[Problem] = []

    def expect(self, checkpoint: Checkpoint) -> None:
        self._expected[checkpoint.size].append(checkpoint)

    def report(self) -> Verification:
        return Verification(
            ok=not self._problem_count,
            tree_size=self._signed_size,
            steps=self._steps,
            erased_steps=self._erased_steps,
            problem_count=self._problem_count,
            problems=self.problems,
        )

    def _problem(self, kind: str, message: str) -> None:
        self.add([Problem(kind, message)])

    def add(self, problems: Iterable[Problem]) -> None:
        for problem in problems:
            self._problem_count += 1
            if len(self.problems) < MOST_PROBLEMS:
                self.problems.append(problem)

    async def leaves(
        self, transaction: Transaction, start: int = 0, most: float = math.inf
    ) -> int | None:
        """Check about `most` leaves from `start`. Returns where to go on, or None at the end."""
        # What came before is taken as stored. The next checkpoint's root shows if that is wrong.
        self._tree = merkle.Tree(start, await Subtrees(transaction).peaks(0, start))
        self._end, after = start, start - 1 if start else _FIRST
        await self._expect_checkpoint_file(transaction)
        while page := await seals_table.after(transaction, after):
            if self._tree.size - start >= most:
                return max(self._end, after + 1, 1)
            after = page[-1].first_leaf
            span = self._end, min(after + page[-1].steps, _LAST)
            self._expect_stored(await checkpoints_table.between(transaction, *span))
            steps = await seals_table.steps_by_run(transaction, page)
            await asyncio.to_thread(self._check_page, page, steps)
            self._check_subtrees(await seals_table.subtrees_between(transaction, *span))
        self._expect_stored(await checkpoints_table.between(transaction, self._end, _LAST))
        self._check_end()
        return None

    def _check_end(self) -> None:
        if (signed := max([self._signed_size, *self._expected])) > self._end:
            cut = f"The log ends at {self._end} leaves, but a checkpoint signs {signed}"
            self._problem("cut", cut)
        elif self._end > self._signed_size:
            unsigned = f"No checkpoint in the database signs leaves from {self._signed_size} on"
            self._problem("log", unsigned)
        elif self._expected and not self._diverged:
            self._problem("log", f"The log never had the {min(self._expected)} leaves once signed")

    async def _expect_checkpoint_file(self, transaction: Transaction) -> None:
        try:
            if kept := self._key_store.checkpoint():
                if kept.size > self._end:
                    self.expect(kept)
            elif await checkpoints_table.newest(transaction):
                missing = f"{self._key_store.checkpoint_file} is missing, so a cut would not show"
                self._problem("checkpoint", missing)
        except BrokenSeal as error:
            self._problem("checkpoint", error.message)

    def _expect_stored(self, rows: list[StoredCheckpoint]) -> None:
        for row in rows:
            called = f"The checkpoint at {row.tree_size} leaves"
            try:
                checkpoint = checkpoints.read(row.note, self._key_store.public_key, called)
            except BrokenSeal as error:
                self._problem("checkpoint", error.message)
                continue
            if checkpoint.size != row.tree_size:
                self._problem("checkpoint", f"{called} signs {checkpoint.size}")
            else:
                self.expect(checkpoint)
                self._signed_size = max(self._signed_size, checkpoint.size)

    def _check_page(
        self, page: Sequence[Seal], steps_of: dict[str | None, list[SealedStep]]
    ) -> None:
        for seal in page:
            first, hashes = seal.first_leaf, merkle.split(seal.hashes)
            if first != self._end:
                self._diverged = True
                self._problem("log", f"Leaf {self._end} is followed by leaf {first}, out of turn")
            if seal.tombstone is None:
                self._steps += len(hashes)
                self._erased_steps += len(hashes) * (seal.salt is None)
                self.add(request_problems(self._key_store, seal, steps_of[seal.run_id]))
            else:
                hashed = merkle.leaf_hash(seal.tombstone.encode())
                if hashes != [hashed] or not leaves.is_tombstone(seal.tombstone):
                    self._problem("log", f"The tombstone at leaf {first} was changed")
            for hashed in hashes:
                self._tree.append(hashed)
            self._end = first + len(hashes)
            for checkpoint in self._expected.pop(self._end, []):
                if not self._diverged and checkpoint.root != self._tree.root:
                    self._diverged = True
                    when = f"{checkpoint.size} leaves, signed at {checkpoint.signed_at}"
                    self._problem("log", f"The log no longer has the root that it had at {when}")

    def _check_subtrees(self, stored: dict[merkle.Span, bytes]) -> None:
        if stored != self._tree.take_subtrees() and not self._diverged:
            self._problem("log", f"A stored subtree that ends by leaf {self._end} is wrong")

"""A watched file that has changed: whether its new memory replaces the old one.

People save edits under one name, but they also use a name again, as a scanner does with scan.pdf.
DECK then has the only copy of the old file, so in doubt both stay.
"""

import asyncio
import re
from collections import Counter
from datetime import date
from itertools import pairwise
from pathlib import PurePath

from contract.errors import NotFound
from deck.sherpa.handling import labels, strictest
from deck.sherpa.identity import Subject
from deck.sherpa.inputs import MemoryEdit
from deck.sherpa.memory import memories, memories_table, naming
from deck.sherpa.memory.forgetting import forget
from deck.sherpa.memory.memories_table import Memory
from deck.sherpa.sherpa import Sherpa
from deck.sherpa.watching import watched_files_table
from deck.sherpa.watching.watched_files_table import Taken

_EDITABLE = re.compile(r"\.(txt|md|markdown|rtf|docx?|odt|xlsx?|ods|pptx?|odp)", re.IGNORECASE)
_UNREAD = ("waiting", "reading")


def is_editable(path: PurePath) -> bool:
    """Scans, recordings and PDFs are made afresh, and two that look alike are still two."""
    return bool(_EDITABLE.fullmatch(path.suffix))


async def compare_edits(sherpa: Sherpa, subject: Subject) -> bool:
    """Each changed file with its version before, once both are read. True if any still waits."""
    user_id, waiting = subject.user_id, set[str]()
    async with sherpa.database.transaction(user_id) as transaction:
        changed = await watched_files_table.to_compare(transaction, user_id)
    for new in changed:
        if new.path_hash in waiting:
            continue
        async with sherpa.database.transaction(user_id) as transaction:
            old = await watched_files_table.before(transaction, user_id, new)
            earlier = old and await memories_table.get(transaction, user_id, old.memory_id)
            later = await memories_table.get(transaction, user_id, new.memory_id)
        if old and earlier and later:
            if earlier.status in _UNREAD or later.status in _UNREAD:
                waiting.add(new.path_hash)
                continue
            if await asyncio.to_thread(is_an_edit, earlier, later, sherpa.now().date()):
                await replace(sherpa, subject, old, new)
        async with sherpa.database.transaction(user_id) as transaction:
            await watched_files_table.compared(transaction, user_id, new)
    return bool(waiting)


def is_an_edit(old: Memory, new: Memory, today: date) -> bool:
    """It keeps at least half of the wording, and is not the next one from the same template."""
    before, after = _word_pairs(old.content), _word_pairs(new.content)
    keeps_half = 0 < before.total() <= 2 * (before & after).total()
    return keeps_half and _identity(old, today) == _identity(new, today)


def _word_pairs(text: str) -> Counter[tuple[str, str]]:
    return Counter(pairwise(re.findall(r"\w+", text.casefold())))


def _identity(memory: Memory, today: date) -> object:
    invoices = [(each.invoice_number, each.date) for each in memory.invoices]
    return invoices, naming.document_date(memory.content, {}, today)


async def replace(sherpa: Sherpa, subject: Subject, old: Taken, new: Taken) -> None:
    """The old memory stays if its text was corrected, or if it also came from somewhere else."""
    user_id = subject.user_id
    async with sherpa.database.transaction(user_id) as transaction:
        copies = await watched_files_table.with_content(transaction, user_id, old.content_hash)
        earlier = await memories_table.get(transaction, user_id, old.memory_id)
        later = await memories_table.get(transaction, user_id, new.memory_id)
    if not (earlier and later and old.made_memory) or "content" in earlier.corrected:
        return
    if copies[1:] or earlier.source.get("other_names"):
        return
    parts = set[str](earlier.corrected) - set(later.corrected)
    choices = {name: getattr(earlier, name) for name in parts}
    if (handling := strictest([earlier.handling, later.handling])) != later.handling:
        choices |= labels(handling)
    try:
        if choices:
            await memories.edit(sherpa, subject, later.memory_id, MemoryEdit(**choices))
        await forget(sherpa, subject, earlier.memory_id)
    except NotFound:
        return  # The user has just forgotten one of the two.
    async with sherpa.database.transaction(user_id) as transaction:
        await watched_files_table.drop(transaction, user_id, old.content_hash)

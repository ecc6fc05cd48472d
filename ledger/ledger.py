"""The parts of an open ledger."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

from ledger.db.database import Database
from ledger.db.migrate import migrate
from ledger.log.commits import Commits
from ledger.log.leases import Leases
from ledger.log.spend import Spending
from ledger.store.content import ContentStore
from ledger.store.data_keys import DataKeys
from ledger.store.master_key import MasterKey
from ledger.store.places import NO_BUCKET, Layout
from ledger.users import Users


@dataclass(frozen=True)
class Ledger:
    database: Database
    users: Users
    keys: DataKeys
    content: ContentStore
    leases: Leases
    commits: Commits
    spending: Spending


@contextlib.asynccontextmanager
async def open_ledger(
    url: str,
    master: MasterKey,
    data: Path,
    holder: str,
    direct: bool = False,
    layout: Layout = NO_BUCKET,
) -> AsyncIterator[Ledger]:
    database = Database(url, await asyncio.to_thread(migrate, url), direct)
    await database.open()
    async with contextlib.aclosing(database):
        keys = await DataKeys.open(database, master)
        users = await Users.open(database, master)
        content = await ContentStore.at(data, layout, database, keys)
        leases = Leases(database, holder)
        await leases.close_dead_runs(just_started=True)
        renewing = asyncio.create_task(leases.keep_renewing())
        try:
            yield Ledger(
                database,
                users,
                keys,
                content,
                leases,
                Commits(database),
                Spending(database),
            )
        finally:
            renewing.cancel()

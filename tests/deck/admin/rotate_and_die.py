"""rotate_and_die.py HOME URL: for each number on stdin, a child rotates every key and gets
SIGKILL at that point. A point is the instant before or after a file's rename or a commit.
"""

import asyncio
import os
import signal
import sys
from pathlib import Path

from psycopg import AsyncConnection

from deck.admin import rotation
from deck.home import Home
from tests.deck.admin.support import open_home


async def rotate(home, url, fatal):
    points = iter(range(fatal, -1, -1))

    def point():
        if next(points) == 0:
            os.kill(os.getpid(), signal.SIGKILL)

    replace, commit = Path.replace, AsyncConnection.commit

    def replacing(*arguments):
        point()
        replace(*arguments)
        point()

    async def committing(connection):
        cursor = await connection.execute("SELECT pg_current_xact_id_if_assigned() AS id")
        if (await cursor.fetchone())["id"] is None:
            return await commit(connection)
        point()
        await commit(connection)
        return point()

    async with open_home(home, url) as ledger:
        Path.replace, AsyncConnection.commit = replacing, committing
        await rotation.rotate_master_key(home, ledger, new_token=False)
        await rotation.rotate_data_keys(ledger)


if __name__ == "__main__":
    for line in sys.stdin:
        if not (child := os.fork()):
            asyncio.run(rotate(Home(Path(sys.argv[1])), sys.argv[2], int(line)))
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)

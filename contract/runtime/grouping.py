"""Work whose fixed cost, such as a round trip or a flush to disk, is paid once for many callers."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_IN_A_GROUP = 64


class Groups(Generic[Key, Item, Result]):
    """Batches calls by key, with no timer: a group is the calls that arrived while the previous
    group was running."""

    def __init__(self, do: Callable[[Key, list[Item]], Awaitable[Sequence[Result]]]) -> None:
        """`do` gives a result for each item. If it raises, so does every caller in line."""
        self._do = do
        self._lines: dict[Key, list[tuple[Item, asyncio.Future[Result]]]] = {}
        self._servers: set[asyncio.Task[None]] = set()

    def join(self, key: Key, item: Item) -> asyncio.Future[Result]:
        if key not in self._lines:
            self._lines[key] = []
            self._servers.add(server := asyncio.create_task(self._serve(key)))
            server.add_done_callback(self._servers.discard)
        result = asyncio.get_running_loop().create_future()
        self._lines[key].append((item, result))
        return result

    async def _serve(self, key: Key) -> None:
        line = self._lines[key]
        try:
            while group := line[:MOST_IN_A_GROUP]:
                results = await self._do(key, [item for item, _ in group])
                for (_, waiting), result in zip(group, results, strict=True):
                    if not waiting.done():
                        waiting.set_result(result)
                del line[: len(group)]
        except Exception as error:  # noqa: BLE001
            for _, waiting in line:
                if not waiting.done():
                    waiting.set_exception(error)
        finally:
            del self._lines[key]

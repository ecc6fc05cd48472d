"""What the document modules share: checking a file, and sending it to a target page by page."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Iterable, Set
from concurrent.futures import ThreadPoolExecutor
from statistics import fmean, median
from typing import TypeVar

from contract.base import Notice
from contract.errors import DeadlineExceeded, DeckError, LimitExceeded, PolicyRefusal, TargetFailure
from contract.request import PayloadType
from deck.alfred.intake import Content
from deck.alfred.outcome import Outcome
from deck.alfred.parsing import Parser
from deck.config.schema import MEGABYTE, Limits
from media.documents import images
from media.documents.pages import PageFile, Size, image_files, pdf_files
from media.documents.pdf import counts, is_pdf
from media.documents.survey import PdfPage, survey

T = TypeVar("T")
Send = Callable[[PayloadType, bytes, dict[str, float], float], Awaitable[Outcome]]
"""Sends one job, as `Steps.send` does."""

_PAGES_AT_ONCE = 4
_PAGES_A_PARSE = 20
_PARSES_AT_ONCE = 2
_FAILURES_BEFORE_STOPPING = 5
_PAGE_WEIGHT = 12
# What a line of a PDF's text takes, with its box, in all its copies on the way to the reply.
_LINE_BYTES = 2600
_CHARACTER_BYTES = 16
# A PDF is refused on an estimate alone only if that is well over the limit.
_ESTIMATE_MARGIN = 1.5
# Only two, so that many large texts at once neither fill the memory nor hold up other requests.
_THREADS = ThreadPoolExecutor(2, "pages")


async def off_loop(work: Callable[..., T], *arguments: object) -> T:
    return await asyncio.get_running_loop().run_in_executor(_THREADS, work, *arguments)


def in_groups(indexes: list[int]) -> list[list[int]]:
    """A parser gets a few pages at a time, so that its caps suit a document of any length."""
    starts = range(0, len(indexes), _PAGES_A_PARSE)
    return [indexes[start : start + _PAGES_A_PARSE] for start in starts]


def pages_notice(code: str, message: str, indexes: Iterable[int]) -> list[Notice]:
    """A warning that lists these pages, or none if there are none."""
    numbers = _numbers(indexes)
    return [Notice(code=code, message=f"{message}: {numbers}")] if numbers else []


def _numbers(indexes: Iterable[int]) -> str:
    return ", ".join(str(index + 1) for index in sorted(indexes))


class PagedFile:
    """A PDF or an image. Its bytes say which, whatever the request calls it."""

    def __init__(self, data: bytes, parser: Parser, is_pdf: bool) -> None:
        self.data = data
        self.parser = parser
        self.is_pdf = is_pdf
        self.count = self.attachment_count = 0
        self.pdf_pages: list[PdfPage] = []
        self.image_sizes: list[tuple[int, int]] = []
        """Of each page of an image, in pixels."""
        self.sizes: dict[int, Size] = {}
        """The true size of each page that was sent as a picture, and perhaps scaled down."""
        self.failures: list[DeckError] = []

    @classmethod
    async def checked(
        cls, content: Content, limits: Limits, may_be_pdf: bool = True
    ) -> "PagedFile":
        """Refuses a file that is encrypted, damaged or too large."""
        content.check_size(limits, "document_mb")
        data, parser = await content.read(), Parser(content.user_id, limits, content.is_batch)
        return await cls.opened(data, parser, may_be_pdf and is_pdf(data))

    @classmethod
    async def opened(cls, data: bytes, parser: Parser, is_pdf: bool) -> "PagedFile":
        document, limits = cls(data, parser, is_pdf), parser.limits
        if document.is_pdf:
            await document._survey()
        else:
            document.image_sizes = await parser.run(
                images.checked_sizes, data, limits.image_megapixels, limits.document_pages
            )
            document.count = len(document.image_sizes)
        return document

    async def send(
        self,
        send: Send,
        indexes: list[int],
        files: Callable[[list[int]], Awaitable[list[PageFile]]] | None = None,
    ) -> dict[int, Outcome]:
        """One job a page. A page that no target could do is left out, and noted in `failures`.

        `files` makes the first few of some pages into files. By default they are the whole pages.
        """
        uncut, cutting = list(indexes), asyncio.Lock()
        ready: list[PageFile] = []
        done: dict[int, Outcome] = {}

        async def lane() -> None:
            while len(self.failures) < _FAILURES_BEFORE_STOPPING:
                async with cutting:
                    if uncut and not ready:
                        ready.extend(await (files or self._files)(uncut[:_PAGES_A_PARSE]))
                        del uncut[: len(ready)]
                    if not ready:
                        return
                    page = ready.pop(0)
                if page.size:
                    self.sizes[page.index] = page.size
                try:
                    piece: dict[str, float] = {"page": page.index + 1}
                    done[page.index] = await send(page.type, page.data, piece, _PAGE_WEIGHT)
                except (TargetFailure, DeadlineExceeded, PolicyRefusal) as error:
                    self.failures.append(error)

        try:
            async with asyncio.TaskGroup() as lanes:
                for _ in indexes[:_PAGES_AT_ONCE]:
                    lanes.create_task(lane())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        return dict(sorted(done.items()))

    def gaps(
        self, missing: Set[int], in_part: Set[int] = frozenset()
    ) -> tuple[list[Notice], float]:
        """The warnings and the coverage of a result that lacks these pages, and a part of those."""
        if not (missing or in_part):
            return [], 1
        numbers, failure = _numbers(missing | in_part), self.failures[0]
        message = f"These pages were not read: {numbers}. {failure.message}"
        if len(missing) == self.count:
            if self.is_pdf:
                failure.message = message
            raise failure
        lost = (len(missing) + len(in_part) / 2) / self.count
        return [Notice(code="GAP", message=message)], round(1 - lost, 4)

    async def _survey(self) -> None:
        parser, limits = self.parser, self.parser.limits
        self.count, self.attachment_count = await parser.run(
            counts, self.data, limits.document_pages
        )
        most_bytes = limits.parse_memory_mb * MEGABYTE
        # In a mixed order, so that the first pages read are a fair sample of the rest.
        order = random.Random(0).sample(range(self.count), self.count)  # noqa: S311
        found: list[PdfPage] = []
        groups = in_groups(order)
        for first in range(0, len(groups), _PARSES_AT_ONCE):
            parses = (
                parser.run(survey, self.data, indexes, limits.image_megapixels)
                for indexes in groups[first : first + _PARSES_AT_ONCE]
            )
            # Each parse ends before a failure is raised, so that none is left running.
            for pages in await asyncio.gather(*parses, return_exceptions=True):
                if isinstance(pages, BaseException):
                    raise pages
                found += pages
            sizes = [_LINE_BYTES * e.line_count + _CHARACTER_BYTES * e.characters for e in found]
            expected = min(fmean(sizes), median(sizes)) * self.count
            if sum(sizes) > most_bytes or expected > _ESTIMATE_MARGIN * most_bytes:
                raise LimitExceeded(
                    "The PDF's text takes more memory than the limit of "
                    f"{limits.parse_memory_mb} MB (limits.parse_memory_mb)"
                )
        by_index = dict(zip(order, found, strict=True))
        self.pdf_pages = [by_index[index] for index in range(self.count)]

    async def _files(self, indexes: list[int]) -> list[PageFile]:
        """These pages as files to send. It may stop early, but gives at least the first."""
        if self.is_pdf:
            dense = {index for index in indexes if self.pdf_pages[index].is_dense}
            return await self.parser.run(pdf_files, self.data, indexes, dense)
        # A worker applies the default limit, so under a raised one DECK scales the image first.
        is_usual_size = self.parser.limits.image_megapixels <= images.MAX_MEGAPIXELS
        if self.count == 1 and len(self.data) <= images.JOB_BYTES and is_usual_size:
            return [PageFile(0, "image", self.data)]
        return await self.parser.run(image_files, self.data, indexes)

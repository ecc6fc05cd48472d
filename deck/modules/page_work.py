"""What the document modules share: checking a file, and sending it to a target page by page."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from contract.base import Notice
from contract.errors import DeadlineExceeded, DeckError, LimitExceeded, TargetFailure
from deck.alfred.intake import Content, too_large
from deck.alfred.outcome import Outcome
from deck.alfred.parsing import Parser
from deck.alfred.steps import Steps
from deck.config.schema import MEGABYTE, Limits
from media.documents import images, pdf_pages
from media.documents.pages import PageFile, Size, image_files, pdf_files
from media.documents.pdf import is_pdf, page_count

T = TypeVar("T")

_PAGES_AT_ONCE = 4
_PAGES_A_PARSE = 20
_FAILURES_BEFORE_STOPPING = 5
_PAGE_WEIGHT = 12
# What a line of a PDF's text takes, with its box, in all its copies on the way to the reply.
_LINE_BYTES = 4000
_CHARACTER_BYTES = 16
# So few, that many large texts at once neither fill the memory nor hold up other requests.
_THREADS = ThreadPoolExecutor(2, "pages")


async def off_loop(work: Callable[..., T], *arguments: object) -> T:
    return await asyncio.get_running_loop().run_in_executor(_THREADS, work, *arguments)


class Document:
    """A PDF or an image. Its bytes say which, whatever the request calls it."""

    def __init__(self, data: bytes, parser: Parser, is_pdf: bool) -> None:
        self.data = data
        self.parser = parser
        self.is_pdf = is_pdf
        self.count = 0
        self.pdf_pages: list[pdf_pages.PdfPage] = []
        self.sizes: dict[int, Size] = {}
        """Of each page that was sent as a picture which may be smaller."""
        self.failures: list[DeckError] = []

    @classmethod
    async def checked(cls, content: Content, limits: Limits, may_be_pdf: bool = True) -> "Document":
        """Refuses a file that is encrypted, damaged or too large."""
        if content.size_bytes > limits.document_mb * MEGABYTE:
            raise too_large(limits.document_mb, "document_mb")
        data, parser = await content.read(), Parser(content.user_id, limits)
        document = cls(data, parser, may_be_pdf and is_pdf(data))
        if document.is_pdf:
            await document._survey()
        else:
            document.count = await parser.run(
                images.check_image, data, limits.image_megapixels, limits.document_pages
            )
        return document

    async def send(self, steps: Steps, indexes: list[int]) -> dict[int, Outcome]:
        """One job a page. A page that no target could do is left out, and noted in `failures`."""
        uncut, cutting = list(indexes), asyncio.Lock()
        ready: list[PageFile] = []
        done: dict[int, Outcome] = {}

        async def lane() -> None:
            while len(self.failures) < _FAILURES_BEFORE_STOPPING:
                async with cutting:
                    if uncut and not ready:
                        ready.extend(await self._files(uncut[:_PAGES_A_PARSE]))
                        del uncut[: len(ready)]
                    if not ready:
                        return
                    page = ready.pop(0)
                if page.size:
                    self.sizes[page.index] = page.size
                try:
                    done[page.index] = await steps.send(
                        page.type, page.data, {"page": page.index + 1}, _PAGE_WEIGHT
                    )
                except (TargetFailure, DeadlineExceeded) as error:
                    self.failures.append(error)

        try:
            async with asyncio.TaskGroup() as lanes:
                for _ in indexes[:_PAGES_AT_ONCE]:
                    lanes.create_task(lane())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        return dict(sorted(done.items()))

    def gaps(self, missing: list[int]) -> tuple[list[Notice], float]:
        """The warnings and the coverage of a result that lacks these pages."""
        if not missing:
            return [], 1
        if len(missing) == self.count:
            raise self.failures[0]
        numbers = ", ".join(str(index + 1) for index in missing)
        message = f"These pages were not read: {numbers}. {self.failures[0].message}"
        return [Notice(code="GAP", message=message)], round(1 - len(missing) / self.count, 4)

    async def _survey(self) -> None:
        parser, limits, held_bytes = self.parser, self.parser.limits, 0
        self.count = await parser.run(page_count, self.data, limits.document_pages)
        # A few pages at a time, so that the caps suit a PDF of any length.
        for start in range(0, self.count, _PAGES_A_PARSE):
            indexes = range(self.count)[start : start + _PAGES_A_PARSE]
            pages = await parser.run(pdf_pages.survey, self.data, indexes, limits.image_megapixels)
            self.pdf_pages += pages
            lines = [len(line.text) for page in pages for line in page.lines]
            held_bytes += _LINE_BYTES * len(lines) + _CHARACTER_BYTES * sum(lines)
            if held_bytes > limits.parse_memory_mb * MEGABYTE:
                raise LimitExceeded(
                    "The PDF's text takes more memory than the limit of "
                    f"{limits.parse_memory_mb} MB (limits.parse_memory_mb)"
                )

    async def _files(self, indexes: list[int]) -> list[PageFile]:
        """At least the first of these pages."""
        if self.is_pdf:
            dense = {index for index in indexes if self.pdf_pages[index].is_dense}
            return await self.parser.run(pdf_files, self.data, indexes, dense)
        # A worker does not know of a limit that the owner has raised.
        is_usual_size = self.parser.limits.image_megapixels <= images.MAX_MEGAPIXELS
        if self.count == 1 and len(self.data) <= images.JOB_BYTES and is_usual_size:
            return [PageFile(0, "image", self.data)]
        return await self.parser.run(image_files, self.data, indexes)

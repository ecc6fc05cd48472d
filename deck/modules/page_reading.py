"""The text of a PDF's or an image's pages, with the least OCR that makes it right.

A scan is sent whole. Of a typed page, only pictures and doubted lines are cut out and sent, and a
cutting that several pages share is sent once. A doubt is tried on a few pages, and if OCR bears
the text layer out there, it is trusted on the rest.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from contract.base import Notice
from contract.errors import NotInstalled
from contract.modules.ocr_core import Page, Reading
from contract.payload import sha256_of
from deck.alfred.routing.plan import Plan
from deck.modules.page_work import PagedFile, Send, in_groups, off_loop, pages_notice
from media.documents import layout
from media.documents.cuttings import Cutting, cuttings, without_strays
from media.documents.merging import PageParts, agreement, merged_pages
from media.documents.pages import PageFile
from media.documents.text_layer import HIDDEN, UNREADABLE

_SAME = 0.98
# A hidden layer is another program's OCR, which never agrees in every word.
_SAME_IF_HIDDEN = 0.8


@dataclass(frozen=True)
class PagesRead:
    pages: list[Page]
    warnings: list[Notice]
    """Of what OCR could not be asked, or failed to read."""
    coverage: float


class PageReader:
    def __init__(self, file: PagedFile, plan: Plan, send: Send, force_ocr: bool = False) -> None:
        """`plan` is OCR_CORE's. Where that is not installed or not allowed, no job is made."""
        if problem := plan.problem:
            file.failures.append(NotInstalled(problem) if plan.candidates else plan.refusal(None))
        self._file, self._send = file, None if problem else send
        self._own = {} if force_ocr else dict(enumerate(file.pdf_pages))
        self._parts = {index: PageParts(page.size, page) for index, page in self._own.items()}
        self._recognised: set[int] = set()
        self._scans = [i for i in range(file.count) if i not in self._own or self._own[i].is_scan]
        self._doubted = [i for i, page in self._own.items() if page.doubts and not page.is_scan]
        # The picture under a hidden layer is the scan that the layer was made from.
        self._pictured = [
            index
            for index, page in self._own.items()
            if page.pictures and not page.is_scan and HIDDEN not in page.doubts
        ]

    @property
    def needs_ocr(self) -> bool:
        return bool(self._scans or self._doubted or self._pictured)

    async def read(self) -> PagesRead:
        await self._read_whole(self._scans)
        await self._settle_doubts()
        unread = [index for index in self._pictured if index not in self._recognised]
        await self._read_cuttings(unread, with_doubted=False)
        return await self._result()

    async def _settle_doubts(self) -> None:
        pages_of: dict[str, list[int]] = defaultdict(list)
        for index in self._doubted:
            for doubt in self._own[index].doubts:
                pages_of[doubt].append(index)
        samples = {doubt: {p[0], p[len(p) // 2], p[-1]} for doubt, p in pages_of.items()}
        agreed = await self._check(set().union(*samples.values()))
        cleared = {
            doubt
            for doubt, sample in samples.items()
            if min(agreed.get(index, 0) for index in sample)
            >= (_SAME_IF_HIDDEN if doubt == HIDDEN else _SAME)
        } - {UNREADABLE}
        rest = set(self._doubted).difference(*samples.values())
        for index in rest:
            self._parts[index].keeps_doubted = self._own[index].doubts <= cleared
        await self._check(index for index in rest if not self._parts[index].keeps_doubted)

    async def _check(self, indexes: Iterable[int]) -> dict[int, float]:
        """How far OCR agrees with the doubted lines of each page that it could read."""
        pages = {index: self._own[index] for index in sorted(indexes)}
        whole = [index for index, page in pages.items() if HIDDEN in page.doubts and page.pictures]
        await self._read_whole(whole)
        await self._read_cuttings([i for i in pages if i not in whole], with_doubted=True)
        agreed = {}
        for index in pages.keys() & self._recognised:
            parts, page = self._parts[index], pages[index]
            claimed = page.all_lines if index in whole else page.doubted_lines
            agreed[index] = await off_loop(agreement, claimed, parts.seen, index in whole)
            parts.keeps_doubted = agreed[index] >= _SAME and UNREADABLE not in page.doubts
            if parts.keeps_doubted and index in whole:
                parts.seen = ()
        return agreed

    async def _read_whole(self, indexes: list[int]) -> None:
        done = await self._file.send(self._send, indexes) if self._send else {}
        for index, outcome in done.items():
            seen = outcome.as_(Reading).pages[0]
            size = self._file.sizes.get(index, (seen.width, seen.height))
            lines = layout.scaled(seen.lines, size[0] / seen.width)
            self._parts[index] = PageParts(size, self._own.get(index), lines)
            self._recognised.add(index)

    async def _read_cuttings(self, indexes: list[int], with_doubted: bool) -> None:
        file = self._file
        read: dict[str, Page | None] = {}
        while indexes:
            pages = {index: self._own[index] for index in in_groups(indexes)[0]}
            cut = await file.parser.run(cuttings, file.data, pages, with_doubted)
            indexes = indexes[len(cut) :]
            await self._send_new(cut, read)
            for index, cutting in cut.items():
                if seen := read.get(sha256_of(cutting.image)):
                    lines = seen.lines if with_doubted else without_strays(seen.lines)
                    self._parts[index].seen = cutting.on_page(lines)
                if seen or not cutting.image:
                    self._recognised.add(index)

    async def _send_new(self, cut: dict[int, Cutting], read: dict[str, Page | None]) -> None:
        """Adds to `read`, by their hashes, the cuttings that are not in it."""
        new = {sha256_of(each.image): i for i, each in reversed(cut.items()) if each.image}
        new = {key: index for key, index in new.items() if key not in read}

        async def files(indexes: list[int]) -> list[PageFile]:
            return [PageFile(index, "image", cut[index].image) for index in indexes]

        done = await self._file.send(self._send, sorted(new.values()), files) if self._send else {}
        for key, index in new.items():
            read[key] = done[index].as_(Reading).pages[0] if index in done else None

    async def _result(self) -> PagesRead:
        file, parts = self._file, self._parts
        unsettled = {i for i in self._doubted if not parts[i].keeps_doubted} - self._recognised
        unchecked = {index for index in unsettled if self._own[index].doubts == {HIDDEN}}
        for index in unchecked:
            parts[index].keeps_doubted = True
        in_part = {index for index in unsettled - unchecked if self._own[index].lines}
        missing = (set(self._scans) - self._recognised) | (unsettled - unchecked - in_part)
        warnings, coverage = file.gaps(missing, in_part)
        if file.failures:
            cause = f"OCR did not run. {file.failures[0].message.rstrip('.')}."
            unread = set(self._pictured) - self._recognised - missing - in_part
            message = f"{cause} Text in pictures was not read on these pages"
            warnings += pages_notice("PICTURES_NOT_READ", message, unread)
            message = f"{cause} Hidden text was taken unchecked on these pages"
            warnings += pages_notice("TEXT_NOT_CHECKED", message, unchecked)
        pages: list[Page] = []
        for group in in_groups(sorted(parts.keys() - missing)):
            pages += await file.parser.run(merged_pages, {index: parts[index] for index in group})
        return PagesRead(pages, warnings, coverage)

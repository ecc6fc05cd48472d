"""PDF_SCANNER: only the pages that look like scans are sent, and replaced in the PDF."""

import math
from collections.abc import Awaitable
from statistics import fmean

from contract.base import Notice
from contract.modules.pdf_scanner import Scan, ScannedPage, ScanOptions
from deck.alfred.intake import Content
from deck.alfred.outcome import Outcome
from deck.alfred.run import Run
from deck.alfred.steps import Steps
from deck.alfred.work import Work
from deck.modules.page_work import PagedFile, pages_notice
from deck.modules.pdf_scanner.merging import scan_of, scanned_pixels
from media.documents import pdf_pages
from media.documents.survey import PdfPage

# Drawing a page rounds its size, which is no loss.
_REDUCED_SHARE = 0.95
_SIGNATURE_LOST = Notice(
    code="SIGNATURE_LOST",
    message="The PDF was signed, and that does not hold for this copy. Keep the original",
)


class ScanWork(Work[ScanOptions]):
    parses_files = True

    async def check(self, content: Content) -> None:
        self._document = await PagedFile.checked(content, self.limits)

    async def do(self, run: Run, content: Content) -> Outcome:
        steps, document = Steps(run), self._document
        own = document.pdf_pages
        wanted = [i for i in range(document.count) if not own or _may_be_a_scan(own[i])]
        done = await document.send(steps.send, wanted)
        if document.failures and not own:
            raise document.failures[0]
        warnings, coverage = document.gaps(set(wanted) - done.keys())
        scans = {index: each.as_(Scan) for index, each in done.items()}
        if own:
            scans = {i: scan for i, scan in scans.items() if _is_a_scan(own[i], scan.pages[0])}

        def join() -> Awaitable[Scan]:
            return document.parser.run(scan_of, document.data if own else None, own, scans)

        scan = await (join() if wanted else steps.perform(join, model="pdfium"))
        if scans:
            warnings += await self._losses(scans)
        rated = [each.origin.confidence for each in done.values() if each.origin.confidence]
        return steps.outcome(scan, round(fmean(rated), 4) if rated else None, warnings, coverage)

    async def _losses(self, scans: dict[int, Scan]) -> list[Notice]:
        """What the pages that were replaced no longer have."""
        document = self._document
        before = [each.picture_pixels for each in document.pdf_pages]
        before += map(math.prod, document.image_sizes)
        after = await document.parser.run(scanned_pixels, scans)
        reduced = [index for index in scans if 0 < after[index] < _REDUCED_SHARE * before[index]]
        losses = pages_notice("IMAGE_REDUCED", "These pages have fewer pixels than before", reduced)
        if document.is_pdf:
            linked = await document.parser.run(pdf_pages.linked_pages, document.data, list(scans))
            losses += pages_notice("LINKS_LOST", "These pages lost links or bookmarks", linked)
            if b"/ByteRange" in document.data:
                losses.append(_SIGNATURE_LOST)
        return losses


def _may_be_a_scan(page: PdfPage) -> bool:
    return page.pictured > (0.5 if page.line_count else 0.05)


def _is_a_scan(page: PdfPage, seen: ScannedPage) -> bool:
    """Whether its words are in the picture. A photo, or a letterhead behind real text, is not."""
    known = page.characters + page.line_count
    return len(seen.text) - known > min(known, 300)

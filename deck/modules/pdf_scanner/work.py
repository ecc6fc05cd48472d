"""PDF_SCANNER: only the pages that look like scans are sent, and replaced in the PDF."""

from collections.abc import Awaitable
from statistics import fmean

from contract.base import Notice
from contract.modules.pdf_scanner import Scan, ScannedPage, ScanOptions
from deck.alfred.intake import Content
from deck.alfred.outcome import Outcome
from deck.alfred.run import Run
from deck.alfred.steps import Steps
from deck.alfred.work import Work
from deck.modules.page_work import Document
from deck.modules.pdf_scanner.merging import scan_of
from media.documents import pdf_pages

_SIGNATURE_LOST = Notice(
    code="SIGNATURE_LOST",
    message="The PDF was signed, and that does not hold for this copy. Keep the original",
)


class ScanWork(Work[ScanOptions]):
    parses_files = True

    async def check(self, content: Content) -> None:
        self._document = await Document.checked(content, self.limits)

    async def do(self, run: Run, content: Content) -> Outcome:
        steps, document = Steps(run), self._document
        own = document.pdf_pages
        wanted = [i for i in range(document.count) if not own or _may_be_a_scan(own[i])]
        done = await document.send(steps, wanted)
        if document.failures and not own:
            raise document.failures[0]
        warnings, coverage = document.gaps([index for index in wanted if index not in done])
        scans = {index: each.as_(Scan) for index, each in done.items()}
        if own:
            scans = {i: scan for i, scan in scans.items() if _is_a_scan(own[i], scan.pages[0])}

        def join() -> Awaitable[Scan]:
            return document.parser.run(scan_of, document.data if own else None, own, scans)

        scan = await (join() if wanted else steps.perform(join, model="pdfium"))
        if scans and document.is_pdf and b"/ByteRange" in document.data:
            warnings.append(_SIGNATURE_LOST)
        rated = [each.origin.confidence for each in done.values() if each.origin.confidence]
        return steps.outcome(scan, round(fmean(rated), 4) if rated else None, warnings, coverage)


def _may_be_a_scan(page: pdf_pages.PdfPage) -> bool:
    return page.pictured > (0.5 if page.lines else 0.05)


def _is_a_scan(page: pdf_pages.PdfPage, seen: ScannedPage) -> bool:
    """Whether its words are in the picture. A photo, or a letterhead behind real text, is not."""
    known = sum(len(line.text) + 1 for line in page.lines)
    return len(seen.text) - known > min(known, 300)

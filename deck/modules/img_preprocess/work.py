"""IMG_PREPROCESS: each page is a job, and several are joined into one TIFF."""

import math

from contract.modules.img_preprocess import ImageOptions, ImagePage, PreparedImage
from deck.alfred.intake import Content
from deck.alfred.outcome import Outcome
from deck.alfred.run import Run
from deck.alfred.steps import Steps
from deck.alfred.work import Work
from deck.modules.img_preprocess.merging import tiff_of
from deck.modules.page_work import PagedFile, pages_notice
from media.documents.images import WORKING_PIXELS, WORKING_SIDE


class PreprocessWork(Work[ImageOptions]):
    parses_files = True

    async def check(self, content: Content) -> None:
        self._document = await PagedFile.checked(content, self.limits, may_be_pdf=False)

    async def do(self, run: Run, content: Content) -> Outcome:
        steps, document = Steps(run), self._document
        done = await document.send(steps.send, list(range(document.count)))
        if document.failures:
            raise document.failures[0]
        parts = [each.as_(PreparedImage) for each in done.values()]
        image = await document.parser.run(tiff_of, parts) if parts[1:] else parts[0]
        pairs = enumerate(zip(document.image_sizes, image.pages, strict=False))
        reduced = [index for index, (size, page) in pairs if self._was_reduced(size, page)]
        message = f"These pages were scaled down to {WORKING_PIXELS / 1e6:g} megapixels or less"
        return steps.outcome(image, warnings=pages_notice("IMAGE_REDUCED", message, reduced))

    def _was_reduced(self, size: tuple[int, int], page: ImagePage) -> bool:
        """Whether it is smaller than the caller's own `max_side` would have made it."""
        if max(page.width, page.height) == self.options.max_side:
            return False
        # Levelling a page makes its frame larger, which may take it over the limits.
        angle = math.radians(page.rotation)
        cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
        width, height = size[0] * cos + size[1] * sin, size[0] * sin + size[1] * cos
        return width * height > WORKING_PIXELS or max(width, height) > WORKING_SIDE

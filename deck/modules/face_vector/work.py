"""FACE_VECTOR. A picture that cannot be used is refused before any model loads."""

from contract.base import Notice
from contract.modules.face_vector import SEARCH_SIDE, SMALLEST_FACE, FaceOptions, Faces
from deck.alfred.intake import Content
from deck.alfred.outcome import Outcome
from deck.alfred.run import Run
from deck.alfred.work import Work
from media.documents.images import check_image

SMALL_FACES_MISSED = "SMALL_FACES_MISSED"
# In pixels of the copy that the detector sees.
_SMALLEST_DETECTED = 10


class FaceWork(Work[FaceOptions]):
    parses_files = True

    async def check(self, content: Content) -> None:
        content.check_size(self.limits, "json_mb")
        photo = await content.read()
        await self.parser(content).run(check_image, photo, self.limits.image_megapixels)

    async def do(self, run: Run, content: Content) -> Outcome:
        outcome = await super().do(run, content)
        found = outcome.as_(Faces)
        smallest = round(_SMALLEST_DETECTED * max(found.width, found.height) / SEARCH_SIDE)
        if smallest > SMALLEST_FACE:
            message = (
                f"The picture was searched at a reduced size, so faces under {smallest} pixels "
                "may have been missed. Send it in parts to find those"
            )
            outcome.origin.warnings.append(Notice(code=SMALL_FACES_MISSED, message=message))
        return outcome

"""FACE_VECTOR. A picture that cannot be used is refused before any model loads."""

from contract.modules.faces import FaceOptions
from deck.alfred.intake import Content
from deck.alfred.work import Work
from media.documents.images import check_image


class FaceWork(Work[FaceOptions]):
    parses_files = True

    async def check(self, content: Content) -> None:
        self.check_size(content)
        photo = await content.read()
        await self.parser(content).run(check_image, photo, self.limits.image_megapixels)

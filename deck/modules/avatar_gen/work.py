"""AVATAR_GEN. Only finding a face and generating a picture need a target."""

import asyncio
import base64
from typing import Any

from PIL import Image

from contract.base import Notice
from contract.errors import BadInput, CostRefusal, LimitExceeded, PolicyRefusal, TargetFailure
from contract.languages import language_code
from contract.modules.avatar_gen import MAX_NAME_CHARACTERS, Avatar, AvatarOptions
from contract.modules.face_vector import FACE_VECTOR, Faces
from contract.modules.image_gen import IMAGE_GEN, Picture, Pictures
from deck.alfred.intake import Content
from deck.alfred.outcome import Outcome
from deck.alfred.run import Run
from deck.alfred.steps import Steps
from deck.alfred.work import Work
from deck.modules.avatar_gen import drawing
from deck.modules.face_vector.work import SMALL_FACES_MISSED
from deck.modules.image_gen.finishing import opened, portrait_in
from media.documents.images import check_image

# It comes first, since a model may read only the start of a long prompt.
_PROMPT = "Profile picture, centred, head and shoulders, plain background, no text: "
_MAX_DESCRIPTION_CHARACTERS = 1000


class AvatarWork(Work[AvatarOptions]):
    async def check(self, content: Content) -> None:
        content.check_size(self.limits, "json_mb")
        self._name = (self.options.name or "").strip()
        if self.options.style == "generated":
            if self.type != "text":
                raise BadInput("The generated style takes a description, as one text")
            self._description = (await content.text()).strip()
            if len(self._description) > _MAX_DESCRIPTION_CHARACTERS:
                raise LimitExceeded(
                    f"A description may have {_MAX_DESCRIPTION_CHARACTERS:,} characters at most"
                )
        elif self.type == "image":
            photo = await content.read()
            await self.parser(content).run(check_image, photo, self.limits.image_megapixels)
        elif self.type == "structured":
            raise BadInput("payload.content must be one name")
        else:
            self._name = (await content.text()).strip()
        if len(self._name) > MAX_NAME_CHARACTERS:
            raise LimitExceeded(f"A name may have {MAX_NAME_CHARACTERS} characters at most")

    async def do(self, run: Run, content: Content) -> Outcome:
        steps, warnings = Steps(run), []
        if self.options.style == "generated":
            options = {
                "size": f"{self.options.size}x{self.options.size}",
                "seed": self.options.seed,
            }
            try:
                made = await steps.child(IMAGE_GEN, "text", _PROMPT + self._description, options)
            except (TargetFailure, PolicyRefusal, CostRefusal):
                if not self._name:
                    raise
            else:
                return await self._generated(steps, made.as_(Pictures).images[0])
        elif self.type == "image":
            try:
                found = (await steps.child(FACE_VECTOR, "image", content)).as_(Faces)
            except (TargetFailure, PolicyRefusal):
                if not self._name:
                    raise
            else:
                if found.faces:
                    return await self._portrait(steps, content, found)
                if not self._name:
                    raise BadInput(
                        "No face was found in the photo. Give the option `name` to get initials.",
                        code="NO_FACE",
                    )
                warnings.append(Notice(code="NO_FACE", message="No face was found in the photo"))
        language = language_code(run.request.context.lang or "")
        avatar = await steps.compute(lambda: self._initials(language), model="initials")
        return steps.outcome(avatar, warnings=warnings)

    async def _generated(self, steps: Steps, picture: Picture) -> Outcome:
        def shape() -> Avatar:
            return self._avatar(opened(picture), kind="generated", seed=picture.seed)

        # Not a step of its own: the picture is paid for, and a deadline must not take it now.
        return steps.outcome(await asyncio.to_thread(shape))

    async def _portrait(self, steps: Steps, content: Content, found: Faces) -> Outcome:
        largest, *others = found.faces
        crop = drawing.frame(largest.box, found.width, found.height)

        async def cut() -> Avatar:
            sizes = self.options.size, self.limits.image_megapixels
            photo = await content.read()
            portrait = await self.parser(content).run(portrait_in, photo, crop, *sizes)
            return await asyncio.to_thread(self._avatar, portrait, kind="portrait", crop=crop)

        several = Notice(
            code="SEVERAL_FACES", message="Of the faces in the photo, it is the largest"
        )
        avatar = await steps.perform(cut, model="portrait")
        outcome = steps.outcome(avatar, largest.confidence, [several] if others else [])
        # A face too small to find would not have been the largest.
        origin = outcome.origin
        origin.warnings = [each for each in origin.warnings if each.code != SMALL_FACES_MISSED]
        return outcome

    def _initials(self, language: str | None) -> Avatar:
        letters = drawing.initials(self._name, language)
        picture = drawing.monogram(letters, self._name, self.options.size)
        return self._avatar(picture, kind="initials", initials=letters)

    def _avatar(self, picture: Image.Image, **facts: Any) -> Avatar:
        return Avatar(
            file=base64.b64encode(drawing.encode(picture, self.options)).decode(),
            format=self.options.format,
            size=self.options.size,
            **facts,
        )

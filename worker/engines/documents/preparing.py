"""IMG_PREPROCESS."""

import base64
from pathlib import Path

import PIL

from contract.errors import BadInput
from contract.modules.img_preprocess import ImageOptions, ImagePage, PreparedImage
from media.documents.images import WORKING_SIDE, check_image, encoded, fitted, open_image
from worker.engines.base import Answer, Control, Engine, Host, Task
from worker.engines.documents import cleaning
from worker.models.store import Model


class ImageEngine(Engine[ImageOptions]):
    def __init__(self, host: Host) -> None:
        self.model = Model(Path(PIL.__file__).parent, "pillow", PIL.__version__)

    def run(self, task: Task[ImageOptions], control: Control) -> Answer:
        if check_image(task.content) > 1:
            raise BadInput("The worker takes one page a job")
        options, image = task.options, fitted(open_image(task.content))
        if options.grayscale:
            image = image.convert("L")
        if options.contrast:
            image = cleaning.stretched(image)
        rotation = cleaning.skew(image) if options.deskew else 0
        image = fitted(cleaning.turned(image, rotation), side=options.max_side or WORKING_SIDE)
        file, format_ = encoded(image, options.format)
        page = ImagePage(width=image.width, height=image.height, rotation=rotation)
        prepared = PreparedImage(file=base64.b64encode(file).decode(), format=format_, pages=[page])
        return Answer(prepared.model_dump(), self.model)

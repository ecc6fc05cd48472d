"""IMAGE_GEN in the worker. It draws one picture a job, so that a result fits RunPod's 20 MB."""

import asyncio
import base64
import secrets

from contract.base import Notice
from contract.errors import BadInput, SetupError
from contract.modules.image_gen import MAX_SEED, Picture, PictureOptions, Pictures
from contract.payload import read_text
from media.documents.images import encoded
from worker.engines.base import Answer, Control, Engine, Host, Task


class PictureEngine(Engine[PictureOptions]):
    def __init__(self, host: Host) -> None:
        name, self.device = host.settings.image_model, host.device
        if name is None and host.device == "cpu":
            raise SetupError(
                "This worker has no GPU, so it downloads no image model by itself. Name a GPU "
                "worker under services.factory in deployment.yaml, or give DECK a key "
                "(deck vault set replicate), or set WORKER_IMAGE_MODEL=sdxl to run on the CPU."
            )
        # Only now, since importing torch takes seconds and hundreds of megabytes.
        from worker.engines.images.models import image_model
        from worker.engines.images.pipeline import Pipeline

        self.model = image_model(name or "sdxl", host.report)
        host.report(f"Loading {self.model.name}")
        self._pipeline = Pipeline(self.model.folder, host.device, host.settings)

    def run(self, task: Task[PictureOptions], control: Control) -> Answer:
        options, prompt = task.options, read_text(task.content)
        if options.count > 1:
            raise BadInput("The worker draws one picture a job: send one job for each")
        seed = secrets.randbelow(MAX_SEED + 1) if options.seed is None else options.seed
        width, height = options.sides
        image = self._pipeline.draw(prompt, width / height, seed, control.check)
        file, format_ = encoded(image)
        picture = Picture(
            file=base64.b64encode(file).decode(),
            format=format_,
            width=image.width,
            height=image.height,
            seed=seed,
        )
        data = Pictures(images=[picture]).model_dump()
        if self._pipeline.reads_all_of(prompt):
            return Answer(data, self.model)
        message = f"The model read only the first {self._pipeline.window} tokens of the prompt"
        return Answer(data, self.model, [Notice(code="PROMPT_TRUNCATED", message=message)])

    async def close(self) -> None:
        await asyncio.to_thread(self._pipeline.release)

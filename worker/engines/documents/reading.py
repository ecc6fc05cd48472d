"""OCR_CORE. It reads every page as a picture: DECK keeps those that have text of their own."""

from contract.modules.ocr_core import OcrOptions, Reading
from media.documents import layout
from media.documents.pages import pictures
from worker.engines.base import Answer, Control, Engine, Host, Task
from worker.engines.documents.recogniser import Recogniser


class OcrEngine(Engine[OcrOptions]):
    def __init__(self, host: Host) -> None:
        self._recogniser = Recogniser(host)
        self.model = self._recogniser.model

    def run(self, task: Task[OcrOptions], control: Control) -> Answer:
        pages = []
        for number, (image, size) in enumerate(pictures(task.content, control.abandoned), 1):
            lines = layout.scaled(self._recogniser.lines(image, control), size[0] / image.width)
            pages.append(layout.page_of(number, size, lines))
        confidence = layout.mean_confidence(line for page in pages for line in page.lines)
        reading = Reading(text=layout.text_of(pages), pages=pages)
        return Answer(reading.model_dump(), self.model, confidence=confidence)

"""The two face models, from the Hub or from a folder."""

from pathlib import Path

from contract.errors import SetupError
from worker.models.hub import hub_file

HUB_FILES = {
    "yunet": ("opencv/face_detection_yunet", "face_detection_yunet_2023mar_int8bq.onnx"),
    "sface": ("opencv/face_recognition_sface", "face_recognition_sface_2021dec_int8bq.onnx"),
}
_OTHERWISE = "Or set WORKER_FACE_MODEL to a folder with the .onnx files of YuNet and SFace."


def model_file(name: str, folder: str | None) -> Path:
    if folder is None:
        return hub_file(*HUB_FILES[name], _OTHERWISE)
    files = list(Path(folder).expanduser().glob(f"*{name}*.onnx"))
    if len(files) != 1:
        repository, file = HUB_FILES[name]
        raise SetupError(
            f"WORKER_FACE_MODEL must name a folder with one *{name}*.onnx, such as {file} from "
            f"the Hub's {repository}"
        )
    return files[0]

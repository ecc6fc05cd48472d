"""DECK's speech engine with no HTTP, ledger or encryption, served like the peer. Takes MODEL."""

import json
import math
import sys
from pathlib import Path

from worker.libraries import configure_libraries
from worker.settings import available_cores

configure_libraries(available_cores())

from contract.modules.asr import AsrOptions  # noqa: E402
from media.audio import decode  # noqa: E402
from worker.speech.engine import SpeechEngine  # noqa: E402
from worker.store import converted_model  # noqa: E402
from worker.work import Control  # noqa: E402

engine = SpeechEngine(converted_model("speech", sys.argv[1]), "cpu", available_cores())
for request in map(json.loads, sys.stdin):
    with Path(request["audio"]).open("rb") as file:
        samples = decode(file, math.inf)
    answer = engine.transcribe(samples, AsrOptions(language=request["language"]), Control())
    print(json.dumps(answer.data), flush=True)

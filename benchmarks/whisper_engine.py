"""DECK's speech engine with no HTTP, ledger or encryption, served like the peer. Takes MODEL."""

import asyncio
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from worker.libraries import configure_libraries
from worker.settings import available_cores

configure_libraries(available_cores())

from contract.modules.asr_engine import AsrOptions  # noqa: E402
from worker.engines.base import Control  # noqa: E402
from worker.engines.speech.engine import SpeechEngine  # noqa: E402
from worker.models.store import converted_model  # noqa: E402

# Loaded on a thread that ends, as in the worker. OpenMP would keep a team for this one, and it
# slows every team down once they have more threads than there are cores.
with ThreadPoolExecutor(1) as loader:
    model = converted_model("speech", sys.argv[1])
    engine = loader.submit(SpeechEngine, model, "cpu", available_cores()).result()
with asyncio.Runner() as runner:
    for request in map(json.loads, sys.stdin):
        options = AsrOptions(language=request["language"])
        recording = Path(request["audio"]).read_bytes()
        answer = runner.run(engine.transcribe(recording, options, Control()))
        print(json.dumps(answer.data), flush=True)

"""Building jobs and talking to a worker."""

import base64
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from uuid import uuid4

import httpx
import numpy as np

from contract.modules.asr_engine import Transcript
from contract.response import Response
from tests.support import audio
from tests.support.worker import RunningWorker, running_worker


def request(module: str, **payload) -> dict:
    return {
        "contract_version": "2.1",
        "profile": "LITE",
        "envelope": {"trace_id": str(uuid4()), "idempotency_key": "0" * 64},
        "routing": {"module": module},
        "payload": payload,
    }


def speech_job(recording: bytes | np.ndarray, **options) -> dict:
    content = recording if isinstance(recording, bytes) else audio.wav(recording)
    encoded = base64.b64encode(content).decode()
    return request("ASR_ENGINE", type="audio", encoding="base64", content=encoded, options=options)


def text_job(content: str | list, **options) -> dict:
    return request("EMBEDDINGS", type="text", content=content, options=options)


def eventually(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


class Client(httpx.Client):
    def __init__(self, worker: RunningWorker) -> None:
        headers = {"Authorization": f"Bearer {worker.key}"}
        super().__init__(base_url=worker.url, headers=headers, timeout=600, trust_env=False)
        self.worker = worker

    def load(self, module: str) -> httpx.Response:
        while (reply := self.post(f"/load/{module}")).status_code == 202:
            assert reply.json()["progress"]
        return reply

    def submit(self, job: object, **policy) -> str:
        return self.post("/run", json={"input": job, "policy": policy}).json()["id"]

    def status(self, job_id: str) -> str:
        return self.get(f"/status/{job_id}").json()["status"]

    def finish(self, job_id: str) -> dict:
        while True:
            reply = self.get(f"/status/{job_id}", headers={"Prefer": "wait=60"}).json()
            if reply["status"] not in ("IN_QUEUE", "IN_PROGRESS"):
                return reply

    def answer(self, job: object) -> Response:
        reply = self.finish(self.submit(job))
        assert reply["status"] == "COMPLETED", reply
        return Response.model_validate(reply["output"])

    def refusal(self, job: object) -> tuple[str, str]:
        response = self.answer(job)
        assert (response.status.code, response.result) == ("ERROR", None)
        return response.errors[0].code, response.errors[0].message

    def transcribe(self, recording: bytes | np.ndarray, **options) -> Transcript:
        return Transcript.model_validate(self.answer(speech_job(recording, **options)).result.data)

    def embed(self, content: str | list, **options) -> np.ndarray:
        return np.array(self.answer(text_job(content, **options)).result.data["embeddings"])


@contextmanager
def worker_client(**env: object) -> Iterator[Client]:
    settings = {name: str(value) for name, value in env.items()}
    with running_worker(settings) as worker, Client(worker) as client:
        yield client

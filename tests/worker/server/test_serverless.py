"""RunPod's own handler loop, against a stand-in for its job queue."""

import asyncio
import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from tests.support import audio
from tests.support.worker import COMMAND, WITH_TOYS, worker_environment
from tests.worker.client import request, speech_job, text_job


class Queue:
    def __init__(self):
        self.waiting, self.results, self.stops = asyncio.Queue(), asyncio.Queue(), asyncio.Queue()
        self.held = self.most_held = 0
        self.app = web.Application()
        self.app.router.add_get("/job-take/{worker}", self.take)
        self.app.router.add_get("/job-take-batch/{worker}", self.take)
        self.app.router.add_get("/job-stop/{worker}", self.stop)
        self.app.router.add_post("/job-done/{job}", self.done)

    async def take(self, request):
        jobs = [await self.waiting.get()]
        while len(jobs) < int(request.query.get("batch_size", 1)) and not self.waiting.empty():
            jobs.append(self.waiting.get_nowait())
        self.held += len(jobs)
        self.most_held = max(self.most_held, self.held)
        return web.json_response(jobs)

    async def stop(self, request):
        return web.json_response({"jobsToStop": [await self.stops.get()]})

    async def done(self, request):
        self.held -= 1
        self.results.put_nowait((request.match_info["job"], json.loads(await request.read())))
        return web.json_response({})

    async def run(self, job_id, job_input):
        self.waiting.put_nowait({"id": job_id, "input": job_input})
        finished, result = await asyncio.wait_for(self.results.get(), 600)
        assert finished == job_id
        return result

    def add_naps(self, module, seconds, count):
        for _ in range(count):
            job = request(module, type="text", content=str(seconds))
            job["context"] = {"ambiente": {"report_load": True}}
            self.waiting.put_nowait({"id": job["envelope"]["trace_id"], "input": job})

    async def nap(self, module, seconds, count):
        """The most jobs that the worker held at once, and the capacity that it last gave."""
        self.most_held = 0
        self.add_naps(module, seconds, count)
        for _ in range(count):
            _, result = await asyncio.wait_for(self.results.get(), 120)
        return self.most_held, result["output"]["load"]["capacity"]


@pytest.fixture
async def start(tmp_path):
    queue, processes = Queue(), []

    async def start(**env):
        addresses = {
            "RUNPOD_WEBHOOK_GET_JOB": f"{server.make_url('/job-take/')}$ID?gpu=none",
            "RUNPOD_WEBHOOK_POST_OUTPUT": f"{server.make_url('/job-done/')}$ID?gpu=none",
            "RUNPOD_SKIP_AUTO_SYSTEM_CHECKS": "true",
            "RUNPOD_AI_API_KEY": "",
            "PYTHONUNBUFFERED": "1",
        }
        with (tmp_path / "log").open("wb") as log:
            process = await asyncio.create_subprocess_exec(
                *COMMAND,
                "--runpod",
                "--exit-with-stdin",
                env=worker_environment(addresses | env),
                stdin=asyncio.subprocess.PIPE,
                stdout=log,
                stderr=log,
            )
        processes.append(process)
        return queue

    async with Server(queue.app, host="127.0.0.1") as server:
        yield start
        for process in processes:
            process.kill()
            await process.wait()


async def test_jobs_run_and_stop_and_nothing_of_them_is_logged(start, tmp_path):
    queue = await start(RUNPOD_LOG_LEVEL="DEBUG")
    audio.write_long_opus(tmp_path / "long.ogg", 600)
    queue.waiting.put_nowait(
        {"id": "long", "input": speech_job((tmp_path / "long.ogg").read_bytes())}
    )
    beside = await queue.run("text", text_job(["Zanzibar", "Hola"]))
    assert len(beside["output"]["result"]["data"]["embeddings"]) == 2

    queue.stops.put_nowait("long")
    spoken = await queue.run("speech", speech_job(audio.SENTENCES[0].path.read_bytes()))
    assert "weather" in spoken["output"]["result"]["data"]["text"]

    refused = await queue.run("bad", text_job(""))
    assert "error" not in refused
    assert refused["output"]["errors"][0]["code"] == "EMPTY_INPUT"
    log = (tmp_path / "log").read_text()
    assert "Started" in log
    assert "weather" not in log
    assert "Zanzibar" not in log


async def test_the_workers_own_fault_fails_the_job(start, tmp_path):
    queue = await start(WORKER_EMBEDDING_MODEL=str(tmp_path / "missing"))
    result = await queue.run("text", text_job("Hola"))
    assert "does not exist" in result["error"]
    assert result["output"]["errors"][0]["code"] == "SETUP_ERROR"


@pytest.mark.slow
async def test_it_takes_what_the_busiest_engine_can_use_and_leaves_the_rest(start):
    queue = await start(**WITH_TOYS)
    assert await queue.nap("NAP", 0.6, 5) == (2, 2)
    assert await queue.nap("NAP_TOGETHER", 2, 40) == (13, 13)
    await queue.nap("NAP", 8, 1)
    # The request for jobs that was already out still brings them.
    await queue.nap("NAP", 0.6, 2)
    assert await queue.nap("NAP", 0.6, 5) == (2, 2)


async def test_quick_jobs_are_not_held_to_the_sdks_one_round_a_second(start):
    queue = await start(**WITH_TOYS)
    loads = []
    for pause_s in (0, 0.3):
        await asyncio.sleep(pause_s)
        queue.add_naps("NAP", 0, 1)
        loads.append((await asyncio.wait_for(queue.results.get(), 120))[1]["output"]["load"])
    # RunPod bills the time before each job too.
    assert (loads[0]["startup_ms"] > 0, loads[0]["idle_ms"]) == (True, 0)
    assert (loads[1]["startup_ms"], loads[1]["idle_ms"] >= 300) == (None, True)
    held, capacity = await queue.nap("NAP", 0, 60)
    assert min(held, capacity) > 13


async def test_a_long_job_does_not_keep_other_engines_waiting(start):
    queue = await start(**WITH_TOYS)
    queue.add_naps("NAP", 3600, 1)
    held, _ = await queue.nap("NAP_TOGETHER", 0.1, 4)
    assert held == 2

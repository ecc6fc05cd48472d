"""The worker's engine, on real diffusers pipelines with tiny random weights."""

import json
import threading

import pytest

from contract.errors import BadInput, Cancelled, SetupError
from contract.modules.image_gen import PictureOptions
from tests.deck.modules.image_gen.pictures import codes, draw, factory, opened
from tests.support.worker import running_worker
from worker.engines.base import Control, Host, Task
from worker.engines.images.engine import PictureEngine
from worker.settings import Settings

# On tensors this small, threads only wait for each other.
QUICK = {"WORKER_IMAGE_STEPS": "2", "WORKER_THREADS": "1"}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    from tests.deck.modules.image_gen import tiny  # Collecting the tests should not import torch.

    folder = tmp_path_factory.mktemp("models")
    tiny.save_sdxl(folder / "sdxl")
    tiny.save_flux(folder / "flux")
    return folder


def painter(model):
    given = {"WORKER_IMAGE_MODEL": model and str(model)} | QUICK
    return PictureEngine(Host(Settings.model_validate(given), "cpu", lambda progress: None))


def paint(engine, prompt="a red fox", control=None, **options):
    answer = engine.run(
        Task("text", prompt.encode(), PictureOptions(**options)), control or Control()
    )
    (picture,) = answer.data["images"]
    return opened(picture["file"]), picture["seed"], [each.code for each in answer.warnings]


@pytest.mark.parametrize(
    ("name", "square", "wide"), [("sdxl", (64, 64), (96, 48)), ("flux", (128, 128), (184, 88))]
)
async def test_the_prompt_the_seed_and_the_shape_reach_the_model(models, name, square, wide):
    engine = painter(models / name)
    first, seed, warnings = paint(engine)
    assert (first.size, warnings) == (square, [])
    assert paint(engine, seed=seed)[0].tobytes() == first.tobytes()
    assert paint(engine, seed=seed ^ 1)[0].tobytes() != first.tobytes()
    other, _, warnings = paint(engine, "a blue whale " * 40, seed=seed)
    assert (other.tobytes() != first.tobytes(), warnings) == (True, ["PROMPT_TRUNCATED"])
    assert paint(engine, size="2048x1024")[0].size == wide

    (abandoned := threading.Event()).set()
    with pytest.raises(Cancelled):
        paint(engine, control=Control(abandoned=abandoned))
    with pytest.raises(BadInput, match="one picture a job"):
        paint(engine, count=2)
    await engine.close()


@pytest.mark.slow
def test_a_real_worker_draws_as_many_as_asked_in_the_size_asked(models, deck, user):
    settings = {"WORKER_IMAGE_MODEL": str(models / "sdxl")} | QUICK
    with running_worker(settings) as worker:
        factory(deck, self_hosted={"endpoint": f"{worker.url}/runsync", "cold_start_ms": 600_000})
        deck.vault.set("factory/worker", worker.key)
        prompt = "a red fox " * 12 + "zebra"
        reply = user.execute(draw({"size": "90x50", "count": 3, "seed": 7}, prompt))
        again = user.execute(draw({"size": "90x50", "seed": 8}, prompt))
        log = worker.log.read_text()
    images = reply["result"]["data"]["images"]
    assert [each["seed"] for each in images] == [7, 8, 9]
    assert {opened(each["file"]).size for each in images} == {(90, 50)}
    assert len({each["file"] for each in images}) == 3
    assert again["result"]["data"]["images"] == [images[1]]
    assert (reply["status"]["code"], reply["metadata"]["model_id"]) == ("SUCCESS", "sdxl")
    assert codes(reply) == ["PROMPT_TRUNCATED"]
    assert "Loaded IMAGE_GEN" in log
    assert "zebra" not in log.replace(" ", "")


def test_a_worker_with_no_gpu_downloads_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("DECK_CACHE", str(tmp_path))
    with pytest.raises(SetupError, match=r"no GPU.*deck vault set.*WORKER_IMAGE_MODEL"):
        painter(None)
    assert not any(tmp_path.iterdir())


def test_a_model_that_is_missing_or_of_another_kind_is_named(tmp_path):
    with pytest.raises(SetupError, match="does not exist"):
        painter(tmp_path / "none")
    (tmp_path / "model_index.json").write_text(json.dumps({"_class_name": "AudioLDMPipeline"}))
    with pytest.raises(SetupError, match="neither SDXL nor Flux"):
        painter(tmp_path)

import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from contract.arrays import ASK_FOR_PACKED, unpack
from contract.modules.embeddings import DEFAULT_EMBEDDING_MODEL, EmbeddingOptions
from tests.worker.client import text_job, worker_client
from tests.worker.engines.speech.in_process import BEST_DEVICE, run
from worker.engines.base import Control
from worker.engines.embeddings.batch_limits import embedding_limits
from worker.engines.embeddings.engine import EmbeddingEngine
from worker.engines.embeddings.recipe import Recipe
from worker.engines.embeddings.windows import Splitter
from worker.models.store import converted_model

PREFIX = "The committee met on Monday and went over the accounts for the year. " * 12
LONG = [PREFIX + "The cat is asleep on the sofa.", PREFIX + "Inflation doubled in Argentina."]
TEXTS = ["Hola", "¿Dónde está la FACTURA?", "A man is playing a guitar.", " 猫が寝ている ", LONG[0]]


def cosines(first, second):
    lengths = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
    return (first * second).sum(axis=1) / lengths


def reference(name):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(str(name), device="cpu")


def test_vectors_match_sentence_transformers(client):
    expected = reference(DEFAULT_EMBEDDING_MODEL).encode(TEXTS)
    found = client.embed(TEXTS, overflow="truncate", normalize=False)
    assert cosines(found, expected).mean() >= 0.995
    assert np.linalg.norm(found, axis=1) == pytest.approx(np.linalg.norm(expected, axis=1), 0.03)


def test_packed_vectors_are_the_same_numbers_in_half_the_bytes(client):
    def reply(packs):
        job = text_job(TEXTS) | {"context": {"ambiente": {ASK_FOR_PACKED: packs}}}
        return client.post("/runsync", json={"input": job})

    plain, packed = reply(False), reply(True)
    numbers, text = (
        each.json()["output"]["result"]["data"]["embeddings"] for each in (plain, packed)
    )
    assert np.array_equal(unpack(text), np.array(numbers, np.float32))
    assert len(packed.content) < 0.55 * len(plain.content)


def test_one_text_gives_a_unit_vector_and_its_space(client):
    response = client.answer(text_job("Hola", model="paraphrase-multilingual-MiniLM-L12-v2"))
    data = response.result.data
    assert (data["space"], data["dimensions"]) == (DEFAULT_EMBEDDING_MODEL, 384)
    assert np.linalg.norm(data["embeddings"], axis=1) == pytest.approx([1])
    assert (response.quality.tokens_input, response.quality.confidence) == (3, None)
    assert response.warnings == []


@pytest.mark.parametrize("options", [{"model": "text-embedding-3-small"}, {"dimensions": 256}])
def test_another_model_or_size_is_unsupported(client, options):
    assert client.refusal(text_job("Hola", **options))[0] == "TARGET_UNSUPPORTED"


def test_the_end_of_a_long_text_counts(client):
    response = client.answer(text_job(["short", *LONG]))
    [warning] = response.warnings
    assert warning.code == "TEXT_AVERAGED"
    assert warning.message.endswith("positions 1, 2")
    vectors = np.array(response.result.data["embeddings"][1:])
    queries = client.embed(["a sleeping cat", "prices rose in South America"])
    assert (queries @ vectors.T).argmax(axis=1).tolist() == [0, 1]


def test_truncation_is_reported_and_only_read_tokens_are_counted(client):
    response = client.answer(text_job(LONG, overflow="truncate"))
    assert [warning.code for warning in response.warnings] == ["TEXT_TRUNCATED"]
    assert response.quality.tokens_input == 2 * 128
    first, second = response.result.data["embeddings"]
    assert first == pytest.approx(second, abs=1e-3)


def test_a_long_or_empty_text_is_refused_by_position(client):
    code, message = client.refusal(text_job(["short", LONG[0]], overflow="error"))
    assert (code, "position 1" in message) == ("TEXT_TOO_LONG", True)
    code, message = client.refusal(text_job(["hola", "", "adiós"]))
    assert (code, "position 1" in message) == ("EMPTY_INPUT", True)


def test_concurrent_requests_each_get_their_own_vectors(client):
    lists = [[f"Invoice {n}.{i} " + "is late " * i for i in range(n)] for n in range(1, 9)]
    jobs = [client.submit(text_job(texts)) for texts in lists]
    for texts, job in zip(lists, jobs, strict=True):
        together = np.array(client.finish(job)["output"]["result"]["data"]["embeddings"])
        assert cosines(together, client.embed(texts[::-1])[::-1]).min() > 0.998


@pytest.mark.parametrize(
    "text",
    ["many words " * 30_000, "猫が寝ている" * 2000, " " * 300_000 + "late " * 200, "x" * 5000],
    ids=["words", "no spaces", "blanks first", "one word"],
)
def test_windows_fit_and_keep_every_character(text):
    folder = converted_model("embeddings", DEFAULT_EMBEDDING_MODEL).folder
    splitter = Splitter(folder, Recipe.read(folder))
    windows = splitter.split([text], "default", "average").windows
    assert "".join(window.text for window in windows).replace(" ", "") == text.replace(" ", "")
    assert not splitter.split([window.text for window in windows], "default", "truncate").too_long


@pytest.mark.parametrize("threads", [1, 2, 3, 5, 6, 16, 47])
def test_lanes_share_the_threads_that_they_were_given(threads):
    batch_limits = embedding_limits("cpu", threads, converted=True)
    assert batch_limits.lanes <= 4
    assert 0.75 * threads <= batch_limits.lanes * (threads // batch_limits.lanes)


def small_model(folder, pooling, *extra_layers, spread=0.08):
    """Two layers of a cased BERT with random weights, prompts, and a Dense layer."""
    import torch
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer import modules
    from transformers import BertConfig, BertModel, BertTokenizer

    torch.manual_seed(0)
    letters = [chr(code) for code in range(33, 127)]
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{c}" for c in letters)]
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_attention_heads": 2}
    config = BertConfig(
        vocab_size=len(pieces), num_hidden_layers=2, initializer_range=spread, **sizes
    )
    BertModel(config).save_pretrained(folder / "bert")
    vocabulary = {piece: index for index, piece in enumerate(pieces)}
    BertTokenizer(vocab=vocabulary, do_lower_case=False).save_pretrained(folder / "bert")
    pool = modules.Pooling(64, **pooling)
    SentenceTransformer(
        modules=[
            modules.Transformer(str(folder / "bert"), max_seq_length=48, do_lower_case=True),
            pool,
            modules.Dense(pool.pooling_output_dimension, 24),
            *(getattr(modules, name)(*args) for name, *args in extra_layers),
        ],
        prompts={"query": "query: ", "document": "passage: ", "plain": "text: "},
        default_prompt_name="plain",
        device="cpu",
    ).save(str(folder / "model"), create_model_card=False)
    return folder / "model"


def assert_matches(client, model):
    roles = {None: model.encode, "query": model.encode_query, "document": model.encode_document}
    for role, encode in roles.items():
        found = client.embed(TEXTS, role=role, overflow="truncate", normalize=False)
        expected = encode(TEXTS)
        assert cosines(found, expected).min() > 0.995
        assert np.linalg.norm(found) == pytest.approx(np.linalg.norm(expected), rel=0.03)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pooling", "layers", "converts"),
    [
        ({"pooling_mode": ("cls", "max")}, [("Normalize",)], True),
        ({"include_prompt": False}, [], True),
        ({"pooling_mode": "mean"}, [("LayerNorm", 24)], False),
    ],
    ids=["cls and max", "mean without the prompt", "a layer that does not convert"],
)
def test_a_models_own_pooling_layers_and_prompts(tmp_path, pooling, layers, converts):
    folder = small_model(tmp_path, pooling, *layers)
    with worker_client(WORKER_EMBEDDING_MODEL=folder, DECK_CACHE=tmp_path / "cache") as client:
        assert_matches(client, reference(folder))
        assert client.answer(text_job("Hola")).result.data["space"].startswith("sha256:")
    assert any((tmp_path / "cache").rglob("model.bin")) == converts


@pytest.mark.slow
def test_a_model_that_int8_would_spoil_runs_as_it_is(tmp_path):
    folder = small_model(tmp_path, {"pooling_mode": "cls"}, spread=0.6)
    with worker_client(WORKER_EMBEDDING_MODEL=folder, DECK_CACHE=tmp_path / "cache") as client:
        assert_matches(client, reference(folder))


@pytest.mark.slow
def test_a_model_that_is_converted_already(tmp_path):
    from ctranslate2.converters import TransformersConverter

    folder = small_model(tmp_path, {"pooling_mode": "cls"})
    ready = shutil.copytree(folder, tmp_path / "ready")
    TransformersConverter(str(folder)).convert(str(tmp_path / "weights"))
    shutil.copytree(tmp_path / "weights", ready, dirs_exist_ok=True)
    (ready / "model.safetensors").unlink()
    with worker_client(WORKER_EMBEDDING_MODEL=ready, DECK_CACHE=tmp_path / "cache") as client:
        assert_matches(client, reference(folder))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["all-MiniLM-L6-v2", "all-mpnet-base-v2"])
def test_other_published_models(name):
    with worker_client(WORKER_EMBEDDING_MODEL=name) as client:
        assert_matches(client, reference(f"sentence-transformers/{name}"))
        space = client.answer(text_job("Hola")).result.data["space"]
        assert space == f"sentence-transformers/{name}"


def on_the_gpus_path(folder):
    """Its engine in this process, on the CPU where there is no GPU."""
    model = converted_model("embeddings", str(folder), "cuda")
    engine = EmbeddingEngine(model, BEST_DEVICE, threads=1)

    def embed(texts, **options):
        answer = run(engine.embed(texts, EmbeddingOptions(**options), Control()))
        return answer.data["embeddings"]

    return SimpleNamespace(embed=embed, half=Recipe.read(model.folder).half)


@pytest.mark.parametrize(
    ("pooling", "half"),
    [
        ({"pooling_mode": ("cls", "max", "mean", "weightedmean", "lasttoken")}, True),
        pytest.param({"include_prompt": False}, False, marks=pytest.mark.slow),
    ],
    ids=["every pooling", "one that needs the texts"],
)
def test_the_gpus_path_gives_the_models_own_vectors(tmp_path, monkeypatch, pooling, half):
    monkeypatch.setenv("DECK_CACHE", str(tmp_path / "cache"))
    folder = small_model(tmp_path, pooling, ("LayerNorm", 24))
    engine, model = on_the_gpus_path(folder), reference(folder)
    assert engine.half == half
    assert_matches(engine, model)
    for count in (1, 5, 2100):  # for each size of graph, for none, and tokenized in two parts
        texts = [f"Invoice {number}" + " is late" * (number % 3) for number in range(count)]
        assert cosines(engine.embed(texts), model.encode(texts)).min() > 0.9995


def test_a_long_text_after_the_first_thousands_keeps_its_place(client):
    response = client.answer(text_job(["a"] * 2048 + ["b", LONG[0], "c"]))
    assert response.warnings[0].message.endswith("position 2049")
    found = np.array(response.result.data["embeddings"][-3:])
    assert cosines(found, client.embed(["b", LONG[0], "c"])).min() > 0.998

import base64
import struct

import numpy as np
import pytest
from aiohttp import web

from contract.errors import InvalidOutput, Unsupported
from tests.providers.jobs import AMPLE, provider, texts
from tests.support.fakes import vector_of


def reply(*vectors, indexes=None) -> web.Response:
    pairs = zip(indexes or range(len(vectors)), vectors, strict=True)
    data = [{"object": "embedding", "index": i, "embedding": vector} for i, vector in pairs]
    return web.json_response({"object": "list", "model": "m", "data": data})


@pytest.mark.parametrize("dimensions", [None, 64])
@pytest.mark.parametrize(
    ("name", "model", "space"),
    [
        ("openai", "text-embedding-3-small", "openai/text-embedding-3-small"),
        ("openrouter", "openai/text-embedding-3-small", "openai/text-embedding-3-small"),
        ("ollama", "nomic-embed-text", "nomic-embed-text"),
    ],
)
async def test_vectors_carry_their_space(api, commercial, name, model, space, dimensions):
    target = provider(name, api.url, model=model if name == "ollama" else None)
    answer = await commercial.call(target, texts("hola", "a dios", dimensions=dimensions), AMPLE)
    (call,) = api.calls
    assert (call.path, call.body["model"]) == ("/v1/embeddings", model)
    assert call.body.keys() <= {"model", "input", "encoding_format", "dimensions"}
    expected = [vector_of(text, dimensions or 384) for text in ("hola", "a dios")]
    assert np.allclose(answer.data.embeddings, expected)
    assert answer.data.space == (f"{space}@64" if dimensions else space)
    assert answer.tokens_input == 3


@pytest.mark.parametrize(
    ("normalize", "expected"), [(True, [[0.6, 0.8], [0, 1]]), (False, [[3, 4], [0, 2]])]
)
async def test_order_is_restored_and_length_is_as_asked(api, commercial, normalize, expected):
    api.behaviour = reply([0, 2], [3, 4], indexes=[1, 0])
    job = texts("a", "b", normalize=normalize)
    answer = await commercial.call(provider("ollama", api.url), job, AMPLE)
    assert answer.data.embeddings == expected


@pytest.mark.parametrize(
    "broken",
    [
        reply(),
        reply([1.0]),
        reply([1.0], [1.0], [1.0]),
        reply([1.0], [1.0], indexes=[0, 0]),
        reply([1.0], [1.0, 2.0]),
        reply([], []),
        reply([1.0], [0.0]),
        reply([1.0], [float("nan")]),
        reply([1.0], base64.b64encode(struct.pack("<f", float("inf"))).decode()),
        reply([1.0], "not base64"),
        web.json_response({"error": {"message": "an error sent as a success"}}),
    ],
)
async def test_broken_vectors_are_invalid(api, commercial, broken):
    api.behaviour = broken
    with pytest.raises(InvalidOutput):
        await commercial.call(provider("openai", api.url), texts("a", "b"), AMPLE)


async def test_a_server_that_ignores_dimensions_does_not_answer(api, commercial):
    api.behaviour = reply([1.0, 2.0, 3.0])
    with pytest.raises(Unsupported, match="3 dimensions, not 2"):
        await commercial.call(provider("ollama", api.url), texts(dimensions=2), AMPLE)


async def test_another_model_never_answers_for_the_one_named(api, commercial):
    target = provider("openai", api.url, model="text-embedding-3-small")
    with pytest.raises(Unsupported):
        await commercial.call(target, texts(model="text-embedding-3-large"), AMPLE)
    assert api.calls == []


@pytest.mark.parametrize(
    ("name", "rate", "usd"),
    [("openai", None, 0.02e-6 * 3), ("openrouter", None, None), ("openrouter", 5, 5e-6 * 3)],
)
async def test_texts_are_priced_by_the_replys_tokens(api, commercial, name, rate, usd):
    target, job = provider(name, api.url, usd_per_million_tokens=rate), texts("one two", "three")
    answer = await commercial.call(target, job, AMPLE)
    estimate = commercial.estimate_usd(target, job)
    assert answer.cost_usd == (usd and pytest.approx(usd))
    assert estimate is None if usd is None else estimate > usd


async def test_a_reply_with_no_usage_is_not_free(api, commercial):
    api.behaviour = reply([1.0])
    target, job = provider("openai", api.url), texts("\N{TEAPOT}" * 10)
    answer = await commercial.call(target, job, AMPLE)
    assert answer.cost_usd == commercial.estimate_usd(target, job) >= 40 * 0.02e-6
    assert (answer.tokens_input, answer.warnings[0].code) == (None, "COST_ESTIMATED")


async def test_a_self_hosted_server_is_priced_by_elapsed_time(api, commercial):
    api.delay_s = 0.05
    answer = await commercial.call(provider("ollama", api.url, usd_per_hour=3600), texts(), AMPLE)
    assert answer.cost_usd > 0.04

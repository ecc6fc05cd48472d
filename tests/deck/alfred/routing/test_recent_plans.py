"""A shared plan is always the one that its request would have got alone."""

import itertools
from pathlib import Path

from contract.base import Sensitivity
from contract.modules.chat import CHAT, ChatOptions
from contract.modules.embeddings import EMBEDDINGS, EmbeddingOptions
from contract.request import Request
from deck.alfred.handling import Handling
from deck.alfred.routing.plan import make_plan
from deck.alfred.routing.recent_plans import RecentPlans
from deck.alfred.routing.targets import Setup
from deck.config.schema import Config
from tests.support.deck import embedding

CHAIN = {"fallback_chain": ["EMBEDDINGS_LOCAL", "EMBEDDINGS_OPENAI"]}
BLOCKS = [
    {},
    {"security": {"data_sensitivity": "HIGH"}},
    {"security": {"pii_detected": True}},
    {"context": {"pii_filter": True}},
    {"context": {"pii_filter": True}, "payload": {"type": "image"}},
    {"deployment": {"mode": "SELF_HOSTED"}},
    {"deployment": {"credentials": {"openai": {"api_key": "one"}}}},
    {"deployment": {"credentials": {"openai": {"api_key": "another"}}}},
    {"routing": {"module": "EMBEDDINGS"}},
]


def request_with(blocks, text="hola"):
    return Request.model_validate(embedding(text, routing=CHAIN) | blocks)


async def test_requests_that_differ_in_any_term_get_their_own_plans():
    config, strict = Config(), Config.model_validate({"defaults": {"mode": "SELF_HOSTED"}})
    keys = {"openai": "key"}
    plans = RecentPlans()
    for policy, blocks, options, inherited, background in itertools.product(
        [(config, keys), (config, {}), (strict, keys)],
        BLOCKS,
        [EmbeddingOptions(), EmbeddingOptions(model="text-embedding-3-large")],
        [Handling(), Handling(sensitivity=Sensitivity.SECRET)],
        [False, True],
    ):
        setup = Setup(*policy, {}, Path())
        terms = (request_with(blocks), EMBEDDINGS, options, setup, inherited, None, background)
        assert plans.plan(*terms) == make_plan(*terms)


async def test_an_option_that_json_leaves_out_counts_too():
    plans, setup = RecentPlans(), Setup(Config(), {"openai": "key"}, {}, Path())
    request = request_with({"routing": {"module": "CHAT"}})
    options = ChatOptions(), ChatOptions().model_copy(update={"has_images": True})
    text, image = (plans.plan(request, CHAT, x, setup, Handling(), None, False) for x in options)
    assert (list(text.skipped).count("local"), list(image.skipped).count("local")) == (0, 1)


async def test_requests_that_differ_only_in_content_share_a_plan():
    plans, setup = RecentPlans(), Setup(Config(), {}, {}, Path())
    terms = (EMBEDDINGS, EmbeddingOptions(), setup, Handling(), None, False)
    first, second = (plans.plan(request_with({}, text), *terms) for text in ("uno", "dos"))
    assert first is second

"""Small modules of each shape, which exercise what the real ones are built on."""

from contract.base import Block, Sensitivity
from contract.modules.base import (
    Capabilities,
    Module,
    ModuleContract,
    QualityBaseline,
    SchemaNames,
)
from contract.modules.chat import CHAT
from contract.runtime.extras import Extra


class ToyOptions(Block):
    note: str = ""


class Text(Block):
    text: str


def toy(name, providers=(), **more):
    contract = ModuleContract(
        module=name,
        capabilities=Capabilities(payload_types=["text", "image"], expected_latency_ms=1),
        schemas=SchemaNames(input=f"{name}_in", output=f"{name}_out"),
        fallback_chain=[f"{name}_{each}" for each in ("LOCAL", *providers)],
        quality_baseline=QualityBaseline(),
    )
    return Module(contract, ToyOptions, Text, name, **more)


SHOUTER = "tests.deck.modules.chat.toy_engines:Shouter"
ABSENT = Extra("toys", ("a_package_that_is_not_installed",))

SHOUT = toy("SHOUT", engine=SHOUTER, bad_input_codes=("TOO_QUIET",))
TOYS = [
    SHOUT,
    toy("NAP", engine="tests.deck.modules.chat.toy_engines:Napper"),
    toy("NAP_TOGETHER", engine="tests.deck.modules.chat.toy_engines:Dormitory"),
    toy("SECRET_SHOUT", engine=SHOUTER, min_sensitivity=Sensitivity.SECRET),
    toy("LINES", engine=SHOUTER, work="tests.deck.modules.chat.toy_work:ByLine"),
    toy("ABSENT_THERE", engine=SHOUTER, extra=ABSENT),
    toy("ABSENT_HERE", in_deck=True, extra=ABSENT, work=f"{ABSENT.packages[0]}:Work"),
    toy(
        "DIGEST",
        ("GROQ", "OPENAI"),
        in_deck=True,
        uses=(SHOUT, CHAT),
        work="tests.deck.modules.chat.toy_work:Digesting",
    ),
]

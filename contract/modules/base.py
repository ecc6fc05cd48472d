"""The M-CONTRACT: what one module declares on top of the S-CONTRACT."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from contract.base import Block, Fraction, Profile, Sensitivity, validate
from contract.request import PayloadType, Request
from contract.runtime.extras import WORKER_EXTRA, Extra
from contract.runtime.gpu import missing_for_gpu

ServiceName = Literal["grace", "penny", "factory"]


class Capabilities(Block):
    payload_types: list[PayloadType]
    max_input_tokens: int | None = None
    expected_latency_ms: int
    batch_support: bool = True
    batch_max_items: int = 100_000


class SchemaNames(Block):
    input: str
    output: str


class QualityBaseline(Block):
    min_confidence: Fraction | None = None
    expected_confidence: Fraction | None = None


class ModuleContract(Block):
    module: str
    version: str = "1.0"
    extends: str = "S-CONTRACT-2.1"
    profiles_supported: list[Profile] = [Profile.FULL, Profile.LITE]
    capabilities: Capabilities
    schemas: SchemaNames
    fallback_chain: list[str]
    """The self-hosted instance, then one `PREFIX_PROVIDER` for each provider that can serve."""
    quality_baseline: QualityBaseline


def m_contract(
    name: str,
    payload_types: list[PayloadType],
    *,
    latency_ms: int,
    chain: Sequence[str] = (),
    quality: QualityBaseline | None = None,
    schema_prefix: str | None = None,
) -> ModuleContract:
    """With no `chain`, it is NAME_LOCAL alone. The schemas are named after the module."""
    prefix = schema_prefix or name.lower()
    return ModuleContract(
        module=name,
        capabilities=Capabilities(payload_types=payload_types, expected_latency_ms=latency_ms),
        schemas=SchemaNames(input=f"{prefix}_input_v1", output=f"{prefix}_output_v1"),
        fallback_chain=list(chain) or [f"{name}_LOCAL"],
        quality_baseline=quality or QualityBaseline(),
    )


@dataclass(frozen=True)
class Module:
    """Classes are named as `package.file:Class`, and imported when they are first needed."""

    contract: ModuleContract
    options: type[Block]
    output: type[Block]
    prefix: str
    """How the module's instances are named, as ASR in ASR_GROQ."""
    engine: str | None = None
    """Its Engine in the worker."""
    work: str = "deck.alfred.work:Work"
    """Its Work in DECK. The default sends the content to a target in one job."""
    routing: str = "deck.alfred.routing.rules:RoutingRules"
    """Its RoutingRules in DECK, for a module that chooses among targets in its own way."""
    in_deck: bool = False
    """Its Work gives the answer, by itself or from other modules, and calls no target."""
    uses: tuple["Module", ...] = ()
    """The modules that it may run as child steps."""
    reads_input: bool = False
    """It reads files for the modules that use it, and a result that lacks it is never replayed."""
    extra: Extra | None = None
    min_sensitivity: Sensitivity = Sensitivity.LOW
    sensitivity_of: Callable[[bytes], Sensitivity] | None = None
    """A floor that depends on the content. It applies before the content is stored."""
    logged_options: tuple[str, ...] = ()
    """Its text options that never hold content, such as a format, so the ledger may show them."""
    bad_input_codes: tuple[str, ...] = ()
    """Its engine's own codes of BadInput. DECK takes an unknown code for the worker's fault."""
    model_variable: str | None = None
    """The environment variable that names the worker's model."""
    needs_gpu: bool = False
    """With no GPU, the local worker runs it only once the owner has named its model."""
    service: ServiceName = "grace"
    """The part of the owner's policy that governs it, unless `Alfred.execute` is given another."""
    component: Literal["asr", "llm", "tts"] | None = None
    """Its key in `deployment.components`."""
    options_from: Callable[[Request], Block] | None = None
    """For options that also draw on `context`."""

    def read_options(self, request: Request) -> Block:
        if self.options_from:
            return self.options_from(request)
        return validate(self.options, request.payload.options, "payload.options")

    def missing_for_worker(self) -> str | None:
        return WORKER_EXTRA.missing() or missing_for_gpu(os.environ) or self.missing_extra()

    def missing_extra(self) -> str | None:
        return self.extra.missing() if self.extra else None

    @property
    def name(self) -> str:
        return self.contract.module

    @property
    def self_hosted_instance(self) -> str:
        return self.contract.fallback_chain[0]

    @cached_property
    def providers(self) -> list[str]:
        chain = self.contract.fallback_chain[1:]
        return [entry.removeprefix(f"{self.prefix}_").lower() for entry in chain]

    def chain_as(self, prefix: str) -> list[str]:
        """Its fallback chain, renamed for a module that runs it as a child step."""
        return [f"{prefix}_{each.upper()}" for each in ("local", *self.providers)]

    def instance(self, provider: str) -> str:
        return f"{self.prefix}_{provider.upper()}"

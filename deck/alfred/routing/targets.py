"""Every target that the owner's file describes for a module, before any policy applies."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from contract.base import Block, Tier
from contract.modules.base import Module, ServiceName
from contract.runtime.gpu import worker_uses_gpu
from deck.alfred.routing.rules import rules_for
from deck.config.schema import LOCAL, Config, Endpoint, Service, is_loopback
from providers.base import Target
from providers.catalogue import default_model
from providers.model_list import without_prefix


@dataclass(frozen=True)
class Candidate:
    """A target, with the limits, timeouts and retries that DECK calls it with."""

    target: Target
    max_in_flight: int
    timeout_ms: int | None
    cold_start_ms: int = 0
    retries: int = 0
    level: int = 0
    """Its place in the fallback order. Self-hosted endpoints share one, and share the load."""
    follows_workers: bool = False
    """Whether the capacity that workers report replaces `max_in_flight`."""

    @property
    def is_external(self) -> bool:
        return self.target.tier is Tier.EXTERNAL


@dataclass(frozen=True)
class Setup:
    """What routing needs besides the request: the policy, the keys and the environment."""

    config: Config
    secrets: Mapping[str, str]
    environment: Mapping[str, str]
    tls_bundle: Path
    service: ServiceName = "grace"

    @property
    def policy(self) -> Service:
        return self.config.services.policy(self.service)

    @property
    def has_gpu(self) -> bool:
        """Whether the local worker would use one."""
        return worker_uses_gpu(self.environment)

    def key(self, scope: str, name: str | None) -> str | None:
        if name is None:
            return None
        vaulted = self.secrets.get(f"{scope}/{name}") or self.secrets.get(name)
        return vaulted or self.config.credentials.inline().get(name)


def in_deck_candidate(module: Module) -> Candidate:
    target = Target("deck", Tier.SELF_HOSTED, "deck", "deck", module.self_hosted_instance)
    return Candidate(target, max_in_flight=1, timeout_ms=None)


def self_hosted_candidates(setup: Setup, module: Module, scope: str) -> list[Candidate]:
    endpoints = setup.policy.self_hosted.by_name()
    # A service with no endpoints of its own uses those of `grace`, and so their keys too.
    if scope == setup.service and not getattr(setup.config.services, scope).has_endpoints:
        scope = "grace"
    rules, all_endpoints = rules_for(module), [each for _, each in endpoints]
    candidates = []
    for name, endpoint in endpoints:
        local = endpoint.endpoint == LOCAL
        model = endpoint.models.get(module.name)
        if local and module.model_variable:
            model = setup.environment.get(module.model_variable, "").strip() or None
        target = Target(
            name=name,
            tier=Tier.SELF_HOSTED,
            protocol="local" if local else endpoint.protocol,
            provider=_provider(name, endpoint),
            instance=module.self_hosted_instance,
            url=endpoint.endpoint,
            model=model or rules.assumed_model(endpoint, all_endpoints),
            key=None if local else setup.key(scope, endpoint.key),
            tls_bundle=setup.tls_bundle if endpoint.mtls else None,
            usd_per_hour=_hourly_price(endpoint),
            idle_timeout_s=endpoint.idle_timeout_ms / 1000,
        )
        in_flight = endpoint.max_in_flight.get(module.name)
        candidates.append(
            Candidate(
                target,
                max_in_flight=in_flight or rules.max_in_flight(endpoint),
                follows_workers=in_flight is None,
                timeout_ms=endpoint.timeout_ms,
                cold_start_ms=endpoint.cold_start_ms,
                retries=int(endpoint.retry_on_failure),
            )
        )
    return candidates


def _provider(name: str, endpoint: Endpoint) -> str:
    if endpoint.endpoint == LOCAL:
        return LOCAL
    return name if endpoint.protocol == "openai" else reported_name(name, endpoint.endpoint)


def reported_name(name: str, url: str) -> str:
    """A remote worker's `provider_used`: runpod if it is hosted there, else its endpoint's name."""
    return "runpod" if (urlsplit(url).hostname or "").endswith(".runpod.ai") else name


def _hourly_price(endpoint: Endpoint) -> float | None:
    if endpoint.usd_per_hour is not None:
        return endpoint.usd_per_hour
    host = urlsplit(endpoint.endpoint).hostname or ""
    nobody_bills = endpoint.endpoint == LOCAL or endpoint.private_network or is_loopback(host)
    return 0 if nobody_bills else None


def external_candidates(
    setup: Setup, module: Module, options: Block, scope: str
) -> list[Candidate]:
    """In the order of the owner's allow-list, then of the module's own chain."""
    external = setup.policy.external
    able = setup.config.providers_for(module)
    names = dict.fromkeys([*external.providers_allowed, *able])
    candidates = []
    for name in (name for name in names if name in able):
        provider = setup.config.provider(name)
        model, rates = provider.models.get(module.name), provider.usd_per_million_chat_tokens
        target = Target(
            name=name,
            tier=Tier.EXTERNAL,
            protocol="litellm",
            provider=name,
            instance=module.instance(name),
            url=provider.api_base,
            model=without_prefix(name, model) if model else default_model(name, options),
            key=setup.key(scope, name),
            usd_per_hour=provider.usd_per_audio_hour,
            usd_per_million_tokens=provider.usd_per_million_tokens,
            usd_per_million_chat_tokens=(rates.input, rates.output) if rates else None,
            usd_per_image=provider.usd_per_image,
            usd_per_million_characters=provider.usd_per_million_characters,
            region=provider.region,
            api_version=provider.api_version,
            voice=provider.voice,
        )
        in_flight = provider.max_in_flight or rules_for(module).provider_in_flight
        candidates.append(
            Candidate(target, in_flight, external.timeout_ms, retries=external.retries)
        )
    return candidates

"""Routing: a pure function from a request and the owner's setup to the targets that may run it.

A request only narrows the owner's policy. `health.py` then orders the plan by what is up.
"""

from dataclasses import dataclass, field, replace

from contract.base import Block, Encryption, Mode, Notice, Sensitivity, Tier
from contract.errors import BadInput, DeckError, NotInstalled, PolicyRefusal
from contract.modules.base import Module, ServiceName
from contract.request import Request
from deck.alfred.handling import Handling, handling_for, owners_mode
from deck.alfred.routing.rules import Choices, RoutingRules, rules_for
from deck.alfred.routing.targets import (
    Candidate,
    Setup,
    external_candidates,
    in_deck_candidate,
    self_hosted_candidates,
)
from deck.config.schema import LOCAL, VAULT_ROOT, unset_variable
from providers.catalogue import why_unsupported

NOT_FOR_BACKGROUND = "is not in security.background_providers"


@dataclass(frozen=True)
class Plan:
    module: Module
    mode: Mode
    handling: Handling
    cost_cap: float | None
    candidates: list[Candidate]
    skipped: dict[str, str]
    """Why each other target is out, by name."""
    permitted: list[Candidate]
    """The targets that policy allows, whether or not they can do this job."""
    warnings: list[Notice] = field(default_factory=list)
    external_ceiling: Sensitivity = Sensitivity.LOW
    unused: frozenset[str] = frozenset()
    """The providers that the owner has neither allowed nor given a key."""
    forbidden: list[Candidate] = field(default_factory=list)
    """The targets that policy rules out."""

    @property
    def problem(self) -> str | None:
        """Why nothing can run the module, or None if something is set up to."""
        if not self.candidates:
            return self.refusal(None).message
        if all(each.target.protocol == "local" for each in self.candidates):
            return self.module.missing_for_worker()
        return None

    @property
    def background_hint(self) -> str:
        """For the end of a message: providers that are out only because this is background work."""
        names = [name for name, reason in self.skipped.items() if reason == NOT_FOR_BACKGROUND]
        return "".join(f"; {name} {NOT_FOR_BACKGROUND}" for name in names)

    def refusal(self, options: Block | None) -> DeckError:
        """The error for a plan with no candidates."""
        if self.module.in_deck:
            return NotInstalled(f"{self.module.name} cannot run. {self.module.missing_extra()}")
        if options is not None and (error := rules_for(self.module).no_target_error(self, options)):
            return error
        reasons = "; ".join(f"{name} {reason}" for name, reason in self.skipped.items())
        return PolicyRefusal(f"No target may run this: {reasons}", code="NO_PERMITTED_TARGET")


def make_plan(
    request: Request,
    module: Module,
    options: Block,
    setup: Setup,
    inherited: Handling,
    service: ServiceName | None = None,
    background: bool = False,
) -> Plan:
    """`service` and `background` are not in the request, or a user could pick the laxest policy."""
    setup = replace(setup, service=service or module.service)
    config, asked = setup.config, request.deployment
    _check_names(request, module, setup)
    handling = handling_for(request, config, inherited, setup.service)
    owner_mode = owners_mode(config, setup.service)
    tiers = owner_mode.tiers & (asked.mode or Mode.SEMI).tiers
    if not tiers:
        raise PolicyRefusal(f"The owner's mode is {owner_mode}, so {asked.mode} is not allowed")
    mode = Mode.SEMI if len(tiers) > 1 else Mode(*tiers)
    caps = (setup.policy.external.max_cost_per_request, asked.external.max_cost_per_request)
    cap = min((cap for cap in caps if cap is not None), default=None)
    if module.in_deck:
        here = [] if module.missing_extra() else [in_deck_candidate(module)]
        warnings = _warnings(request, mode, handling, cap, [])
        return Plan(module, mode, handling, cap, here, {}, here, warnings)

    scope = (asked.credentials_ref or config.credentials.ref).removeprefix(VAULT_ROOT)
    scope = scope.strip("/").lower() or setup.service
    self_hosted = self_hosted_candidates(setup, module, scope)
    if asked.credentials:
        own = {f"{scope}/{name}": each.api_key for name, each in asked.credentials.items()}
        keys = {name: key.get_secret_value() for name, key in own.items()}
        setup = replace(setup, secrets={**setup.secrets, **keys})
    skipped: dict[str, str] = {}
    permitted, forbidden = [], []
    known = [*self_hosted, *external_candidates(setup, module, options, scope)]
    for candidate in known:
        if reason := _forbidden(candidate, request, setup, module, mode, handling):
            skipped[candidate.target.name] = reason
            forbidden.append(candidate)
        elif background and _not_for_background(candidate, setup):
            skipped[candidate.target.name] = NOT_FOR_BACKGROUND
        else:
            permitted.append(_with_requested_retries(candidate, request))
    permitted.sort(key=lambda candidate: _rank(candidate, request, setup, module))

    rules, choices = rules_for(module), Choices(request, mode, known, permitted, handling, config)
    capable = _capable(rules, options, choices, skipped)
    instances = list(dict.fromkeys(candidate.target.instance for candidate in capable))
    last_level = request.routing.max_fallback_level
    candidates = []
    for candidate in capable:
        level = instances.index(candidate.target.instance)
        if last_level is not None and level > last_level:
            skipped[candidate.target.name] = f"is past max_fallback_level {last_level}"
        else:
            candidates.append(replace(candidate, level=level))

    if named := rules.named(options, choices):
        skipped = {name: reason for name, reason in skipped.items() if name in named}
    warnings = _warnings(request, mode, handling, cap, self_hosted)
    warnings += rules.warnings(options, choices)
    ceiling = config.security.external_ceiling
    keyless = (each.target.name for each in known if each.is_external and not each.target.key)
    unused = frozenset(keyless).difference(setup.policy.external.providers_allowed)
    return Plan(
        module,
        mode,
        handling,
        cap,
        candidates,
        skipped,
        permitted,
        warnings,
        ceiling,
        unused,
        forbidden,
    )


def _check_names(request: Request, module: Module, setup: Setup) -> None:
    providers, asked = setup.config.providers_for(module), request.deployment
    chain = [module.self_hosted_instance, *map(module.instance, providers)]
    if unknown := [name for name in request.routing.fallback_chain if name not in chain]:
        raise BadInput(
            f"routing.fallback_chain: {module.name} has no {unknown[0]}, only {', '.join(chain)}"
        )
    if asked.credentials_ref and not f"{asked.credentials_ref}/".startswith(f"{VAULT_ROOT}/"):
        raise BadInput(f"deployment.credentials_ref must start with {VAULT_ROOT}")
    endpoints = setup.policy.self_hosted.by_name()
    known = {None, *(name for name, _ in endpoints), *(each.endpoint for _, each in endpoints)}
    if asked.self_hosted.endpoint not in known:
        raise PolicyRefusal(
            "deployment.self_hosted.endpoint is not one that the owner has configured",
            code="ENDPOINT_NOT_CONFIGURED",
        )


def _forbidden(
    candidate: Candidate,
    request: Request,
    setup: Setup,
    module: Module,
    mode: Mode,
    handling: Handling,
) -> str | None:
    target = candidate.target
    if target.tier not in mode.tiers:
        return f"is outside {mode} mode"
    if candidate.is_external:
        if reason := _may_not_go_external(handling, setup, request) or _unlisted(
            candidate, request, setup
        ):
            return reason
        if target.key is None:
            return f"has no key (deck vault set {target.name})"
    elif request.deployment.self_hosted.endpoint not in (None, target.name, target.url):
        return "is not the endpoint that the request names"
    elif target.protocol in ("local", "runpod") and not module.engine:
        return f"has no engine for {module.name}"
    elif reason := rules_for(module).not_set_up(target):
        return reason
    elif target.protocol == "local" and module.needs_gpu and not (target.model or setup.has_gpu):
        return (
            f"has no GPU (name a GPU worker under services.{setup.service} in deployment.yaml, "
            f"or set {module.model_variable} to run on the CPU)"
        )
    # A caller may send their own key only under E2E_STRICT, so that must not rule its provider out.
    brought_key = candidate.is_external and target.name in (request.deployment.credentials or {})
    if handling.encryption is Encryption.E2E_STRICT and not (
        target.protocol == "local" or target.tls_bundle or brought_key
    ):
        return "cannot take E2E_STRICT content, which needs mTLS or the local worker"
    if variable := unset_variable(target.url):
        return f"is disabled: {variable} is not set"
    return None


def _may_not_go_external(handling: Handling, setup: Setup, request: Request) -> str | None:
    ceiling = setup.config.security.external_ceiling
    if handling.sensitivity.rank > ceiling.rank:
        return f"may not see {handling.sensitivity} content"
    if handling.pii_detected and ceiling.rank < Sensitivity.HIGH.rank:
        return "may not see content marked pii_detected"
    if handling.pii_filter and request.payload.type not in ("text", "structured"):
        return f"may not get {request.payload.type} content under pii_filter, which cannot mask it"
    if handling.self_hosted_only:
        return "may not see content that was stored in SELF_HOSTED mode"
    return None


def _unlisted(candidate: Candidate, request: Request, setup: Setup) -> str | None:
    name, chain = candidate.target.name, request.routing.fallback_chain
    owner, asked = setup.policy.external, request.deployment.external
    if name in map(str.lower, [*owner.providers_blocked, *asked.providers_blocked]):
        return "is in providers_blocked"
    for allowed in (owner.providers_allowed, asked.providers_allowed):
        if allowed is not None and name not in map(str.lower, allowed):
            return "is not in providers_allowed"
    if chain and candidate.target.instance not in chain:
        return "is not in the request's fallback_chain"
    return None


def _not_for_background(candidate: Candidate, setup: Setup) -> bool:
    """A stored key is enough for users' requests.

    Background work also needs the provider in `security.background_providers`.
    """
    listed = setup.config.security.background_providers
    return candidate.is_external and candidate.target.name not in listed


def _with_requested_retries(candidate: Candidate, request: Request) -> Candidate:
    retry = request.deployment.self_hosted.retry_on_failure
    return (
        candidate if candidate.is_external or retry is None else replace(candidate, retries=retry)
    )


def tier_order(request: Request, setup: Setup, module: Module) -> list[Tier]:
    asked = request.deployment
    component = asked.components.get(module.component) if module.component else None
    return [
        *(component.preference if component else []),
        *asked.tier_preference,
        *setup.policy.tier_preference,
        *setup.config.defaults.tier_preference,
        *Tier,
    ]


def _rank(candidate: Candidate, request: Request, setup: Setup, module: Module) -> list[int]:
    target, asked = candidate.target, request.deployment
    tiers = tier_order(request, setup, module)
    chain = [*request.routing.fallback_chain, target.instance]
    names = {target.name, target.provider, *([] if candidate.is_external else [LOCAL])}
    if target.protocol.startswith("runpod"):
        names.add("runpod")
    preferred = [name.lower() in names for name in request.routing.provider_preference]
    chosen = (
        {"llm": external.llm_provider, "tts": external.tts_provider}.get(module.component or "")
        for external in (asked.external, setup.policy.external)
    )
    preferred += [(name or "").lower() == target.name for name in chosen]
    return [tiers.index(target.tier), chain.index(target.instance), [*preferred, True].index(True)]


def _capable(
    rules: RoutingRules[Block], options: Block, choices: Choices, skipped: dict[str, str]
) -> list[Candidate]:
    """The permitted candidates that can do the job. Notes in `skipped` why the others cannot."""
    capable = []
    for permitted in choices.permitted:
        candidate = rules.adapted(permitted, options)
        reason = rules.unsuitable(candidate, options, choices)
        target = candidate.target
        if reason := reason or why_unsupported(
            target.protocol, target.provider, target.model, options
        ):
            skipped[target.name] = reason
        else:
            capable.append(candidate)
    return capable


def _warnings(
    request: Request,
    mode: Mode,
    handling: Handling,
    cap: float | None,
    self_hosted: list[Candidate],
) -> list[Notice]:
    asked, security = request.deployment, request.security
    narrowed = {
        "deployment.mode": (asked.mode, mode),
        "deployment.external.max_cost_per_request": (asked.external.max_cost_per_request, cap),
        "security.data_sensitivity": (security.data_sensitivity, handling.sensitivity),
        "security.encryption_profile": (security.encryption_profile, handling.encryption),
    }
    warnings = [
        Notice(code="POLICY_APPLIED", message=f"{name} is {used}, not {wanted}, by policy")
        for name, (wanted, used) in narrowed.items()
        if wanted not in (None, used)
    ]
    return warnings + [
        Notice(
            code="ENDPOINT_DISABLED",
            message=f"The endpoint {each.target.name} is disabled: {variable} is not set",
        )
        for each in self_hosted
        if Tier.SELF_HOSTED in mode.tiers and (variable := unset_variable(each.target.url))
    ]

"""What a key in the vault allows under the owner's policy, in words."""

from collections import defaultdict
from dataclasses import replace

from contract.base import Sensitivity
from contract.modules import MODULES
from contract.modules.asr_engine import ASR
from contract.modules.base import Module, ServiceName
from contract.modules.chat import CHAT
from contract.modules.embeddings import EMBEDDINGS
from contract.modules.tts_engine import TTS
from contract.provider_hosts import HOSTS
from contract.providers import CHAINED
from contract.request import Request
from deck.alfred.handling import Handling
from deck.alfred.intake import options_for
from deck.alfred.routing.plan import Plan, make_plan
from deck.alfred.routing.targets import Setup
from deck.config.schema import BACKUP_KEY, LOCAL, SUPABASE_KEY, VAULT_ROOT, WEBHOOK_KEY, Config
from deck.requests import build_request

_BACKGROUND = "DECK's background work (session summaries, memory search, audit reviews)"
_SPOKEN = "spoken conversations"
# A placeholder that shows where routing would use the key. No real key has a space.
_PLACEHOLDER = "this key"


def key_uses(name: str, setup: Setup) -> list[str]:
    """`name` is NAME or SCOPE/NAME, in lower case."""
    base = name.rpartition("/")[2]
    uses = _own_uses(name, setup.config)
    if base in setup.config.providers or (base in HOSTS and (base in CHAINED or not uses)):
        return uses + _provider_uses(
            name, replace(setup, secrets={**setup.secrets, name: _PLACEHOLDER})
        )
    return uses or [
        f"Nothing uses the name {name}. A key is named after a provider, such as groq or deepgram, "
        "or is the `key` of a remote endpoint or a bucket in deployment.yaml. "
        f"`{WEBHOOK_KEY}` and `{SUPABASE_KEY}` need their addresses there, under `sherpa`."
    ]


def _own_uses(name: str, config: Config) -> list[str]:
    endpoints = {
        label
        for _, service in config.services
        for label, endpoint in service.self_hosted.by_name()
        if endpoint.endpoint != LOCAL and endpoint.key == name.rpartition("/")[2]
    }
    uses = [f"It is a key for your endpoint {label}." for label in sorted(endpoints)]
    if (s3 := config.storage.s3) and name == s3.key:
        uses.append(f"It opens the bucket {s3.bucket}.")
    if config.sherpa.webhook and name == WEBHOOK_KEY:
        uses.append("It signs what goes to sherpa.webhook.")
    if config.sherpa.supabase and name == SUPABASE_KEY:
        uses.append("It checks the tokens of Supabase's users.")
    if name == BACKUP_KEY:
        uses.append(
            "It is the passphrase of the backups that `backups` in deployment.yaml schedules. "
            "Keep a copy away from this machine: no backup can be restored without it."
        )
    return uses


def _provider_uses(name: str, setup: Setup) -> list[str]:
    scope, _, provider = name.rpartition("/")
    ref = None
    work, obstacles = _work_allowed(provider, setup, ref)
    if scope and not work:
        ref = f"{VAULT_ROOT}/{scope}"
        work, obstacles = _work_allowed(provider, setup, ref)
    if not work:
        obstacles = obstacles or ["is not in providers_allowed"]
        return [f"Nothing uses it under this policy: {provider} {', or '.join(obstacles)}."]
    config = setup.config
    which = f"requests whose credentials_ref is {ref}" if ref else "what users ask for"
    uses = [
        f"{provider} may now get {which}, up to {config.security.external_ceiling} sensitivity "
        f"and {'masked' if config.security.pii_filter else 'unmasked'}, {when}: {', '.join(names)}."
        for when, names in work.items()
    ]
    if any(_reaches(_plan(module, setup, background=True)) for module in (CHAT, EMBEDDINGS)):
        uses.append(f"{_BACKGROUND} may go there too, by security.background_providers.")
    elif provider not in config.security.background_providers:
        uses.append(f"{_BACKGROUND} does not go there: see security.background_providers.")
    return uses


def _work_allowed(
    provider: str, setup: Setup, ref: str | None
) -> tuple[dict[str, list[str]], list[str]]:
    """The work that may use the key, by when the provider is called, and what blocks the rest."""
    kinds: list[tuple[str, Module, ServiceName | None]] = [
        *((module.name, module, None) for module in MODULES.values() if not module.in_deck),
        *((_SPOKEN, module, "penny") for module in (ASR, CHAT, TTS)),
    ]
    work: dict[str, list[str]] = defaultdict(list)
    obstacles = []
    for label, module, service in kinds:
        if provider not in setup.config.providers_for(module):
            continue
        plan = _plan(module, setup, ref, service)
        if not _reaches(plan):
            obstacles.append(plan.skipped.get(provider, "has a key with a scope, which goes first"))
            continue
        if not any(each.target.key == _PLACEHOLDER for each in plan.candidates):
            when = "if a request names its model"
        elif plan.candidates[0].is_external:
            when = "with no self-hosted try first"
        else:
            when = "as a fallback"
        if label not in work[when]:
            work[when].append(label)
    return work, list(dict.fromkeys(obstacles))


def _reaches(plan: Plan) -> bool:
    return any(each.target.key == _PLACEHOLDER for each in plan.permitted)


def _plan(
    module: Module,
    setup: Setup,
    ref: str | None = None,
    service: ServiceName | None = None,
    background: bool = False,
) -> Plan:
    """The plan for a LOW request, which is the kind that may reach the most providers."""
    payload = {"type": module.contract.capabilities.payload_types[0]}
    raw = build_request(module.name, payload, sensitivity=Sensitivity.LOW)
    request = Request.model_validate(raw | {"deployment": {"credentials_ref": ref}})
    options = options_for(module, request, setup.config)
    return make_plan(request, module, options, setup, Handling(), service, background)

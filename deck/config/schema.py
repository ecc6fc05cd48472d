"""Every setting of deployment.yaml, with its default."""

import difflib
import functools
import ipaddress
import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal, Self, TypeVar, get_args
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    StringConstraints,
    field_validator,
    model_validator,
)

from contract.base import Block, Count, Mode, Positive, Sensitivity, Tier, Usd
from contract.modules import MODULES
from contract.modules.base import Module, ServiceName
from contract.provider_hosts import HOSTS, LITELLM_PROVIDERS, provider_at
from contract.providers import CHAINED, PROVIDERS, models_of

VAULT_ROOT = "kv://deck/credentials"
LOCAL = "local"
SUPABASE_KEY = "supabase"
WEBHOOK_KEY = "webhook"
BACKUP_KEY = "backup"
MEGABYTE = 1024 * 1024
SECRET_DAYS = 7

# Each account has an address of its own.
_NEED_ADDRESS = ("azure", "azure_ai", "cloudflare", "databricks", "heroku", "snowflake")
_ALSO_CALLED = {"amazon": "bedrock", "aws": "bedrock", "claude": "anthropic", "google": "gemini"}

Settings = TypeVar("Settings", bound=Block)

_UNSET = re.compile(r"\$\{(\w+)\}")


def unset_variable(text: str | None) -> str | None:
    """The loader leaves `${NAME}` in an address or key whose variable is not set."""
    match = _UNSET.search(text or "")
    return match[1] if match else None


class SettingError(ValueError):
    """A fault that only the whole file shows, with the place to which it belongs."""

    def __init__(self, where: tuple[str | int, ...], problem: str) -> None:
        super().__init__(problem)
        self.where = where


def _known_module(name: str) -> str:
    if name.upper() not in MODULES:
        raise ValueError(f"unknown module; the modules are {', '.join(MODULES)}")
    return name.upper()


def _upper(value: object) -> object:
    return value.upper() if isinstance(value, str) else value


def _for_each_module(value: object) -> object:
    """A plain number stands for every module."""
    if value is None:
        return {}
    return value if isinstance(value, dict) else dict.fromkeys(MODULES, value)


ProviderName = Annotated[str, StringConstraints(to_lower=True, pattern=r"^[\w.-]{1,40}$")]
ModuleName = Annotated[str, AfterValidator(_known_module)]
Models = dict[ModuleName, str]
Lower = Annotated[str, StringConstraints(to_lower=True)]
AnyCase = BeforeValidator(_upper)


@functools.lru_cache(256)
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _check_address(url: str, private_network: bool) -> None:
    if unset_variable(url):
        return
    parts = urlsplit(url)
    if parts.scheme not in ("https", "http", "wss", "ws") or not parts.hostname:
        raise ValueError("must be a URL such as https://host/runsync")
    if "@" in parts.netloc or parts.query:
        raise ValueError("must have no password or query; keys belong in the vault")
    if parts.scheme in ("http", "ws") and not (is_loopback(parts.hostname) or private_network):
        raise ValueError(
            "plain HTTP reaches only loopback; use https, or set private_network: true"
        )


def _check_self_hosted(url: str, models: Models) -> None:
    """A provider's API must not get HIGH content, at no price, by being called self-hosted."""
    host = urlsplit(url).hostname or ""
    if (name := provider_at(host)) is None:
        return
    named = ", ".join(f"{module}: {model}" for module, model in models.items()) or "CHAT: MODEL"
    needs_address = name not in LITELLM_PROVIDERS or name in _NEED_ADDRESS
    origin = f"https://{host}" if name in LITELLM_PROVIDERS else url
    address = f"    api_base: {origin}\n" if needs_address else ""
    raise ValueError(
        f"{host} is a commercial API, not a server of yours. Remove this endpoint, store its key "
        f"with `deck vault set {name}`, and write:\n"
        f"services:\n  grace:\n    external:\n      providers_allowed: [{name}]"
        f"  # and the others that you use; by default {', '.join(External().providers_allowed)}\n"
        f"providers:\n  {name}:\n{address}    models: {{{named}}}"
    )


class Endpoint(Block):
    private_network: bool = False
    endpoint: str = LOCAL
    name: Annotated[Lower, StringConstraints(pattern=r"^[\w.-]{1,40}$")] | None = None
    protocol: Literal["runpod", "runpod-faster-whisper", "openai"] = "runpod"
    key: Lower | None = None
    mtls: bool = False
    models: Models = {}
    timeout_ms: Positive | None = None
    cold_start_ms: Count = 60_000
    retry_on_failure: bool = False
    max_in_flight: Annotated[dict[ModuleName, Positive], BeforeValidator(_for_each_module)] = {}
    usd_per_hour: Usd | None = None
    idle_timeout_ms: Count = 5000

    @model_validator(mode="after")
    def _safe_address(self) -> Self:
        if self.mtls and not self.endpoint.startswith(("https://", "wss://", "${")):
            raise ValueError("mtls needs an https address")
        if self.endpoint != LOCAL:
            _check_address(self.endpoint, self.private_network)
            _check_self_hosted(self.endpoint, self.models)
        elif self.models or self.protocol != "runpod":
            raise ValueError("the local worker takes WORKER_* variables, not models or protocol")
        return self


class FurtherEndpoint(Endpoint):
    endpoint: str
    name: Annotated[Lower, StringConstraints(pattern=r"^[\w.-]{1,40}$")]


class SelfHosted(Endpoint):
    key: Lower | None = "worker"
    endpoints: list[FurtherEndpoint] = []

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        names = [name for name, _ in self.by_name()]
        if len({*names, *CHAINED}) < len(names) + len(CHAINED):
            raise ValueError("each endpoint needs a name of its own, and not a provider's")
        return self

    def by_name(self) -> list[tuple[str, Endpoint]]:
        further: list[tuple[str, Endpoint]] = [(each.name, each) for each in self.endpoints]
        if further and "endpoint" not in self.model_fields_set:
            return further
        return [(self.name or (LOCAL if self.endpoint == LOCAL else "worker"), self), *further]


class External(Block):
    providers_allowed: list[ProviderName] = ["groq", "openai", "anthropic"]
    providers_blocked: list[ProviderName] = []
    max_cost_per_request: Usd | None = None
    timeout_ms: Positive | None = None
    retries: Annotated[int, Field(ge=0, le=10)] = 0
    llm_provider: ProviderName | None = None
    tts_provider: ProviderName | None = None


class Defaults(Block):
    mode: Annotated[Mode, AnyCase] = Mode.SEMI
    tier_preference: list[Annotated[Tier, AnyCase]] = [Tier.SELF_HOSTED, Tier.EXTERNAL]


class Service(Block):
    mode: Annotated[Mode, AnyCase] | None = None
    tier_preference: list[Annotated[Tier, AnyCase]] = []
    self_hosted: SelfHosted = Field(default_factory=SelfHosted)
    external: External = Field(default_factory=External)

    @property
    def has_endpoints(self) -> bool:
        return bool({"endpoint", "endpoints"} & self.self_hosted.model_fields_set)


def _overlaid(base: Settings, own: Settings) -> Settings:
    return base.model_copy(update={name: getattr(own, name) for name in own.model_fields_set})


class Services(Block):
    grace: Service = Field(default_factory=Service)
    penny: Service = Field(default_factory=Service)
    factory: Service = Field(default_factory=Service)

    def policy(self, name: ServiceName) -> Service:
        """A service inherits from `grace` whatever it does not set, so leaving a setting out never
        allows more."""
        grace = self.grace
        if name == "grace":
            return grace
        own: Service = getattr(self, name)
        external = _overlaid(grace.external, own.external)
        blocked = [*grace.external.providers_blocked, *own.external.providers_blocked]
        external.providers_blocked = blocked
        if "providers_allowed" not in own.external.model_fields_set:
            chosen = filter(None, (own.external.llm_provider, own.external.tts_provider))
            external.providers_allowed = [*external.providers_allowed, *chosen]
        self_hosted = own.self_hosted
        if not own.has_endpoints:
            self_hosted = _overlaid(grace.self_hosted, self_hosted)
        parts = {"self_hosted": self_hosted, "external": external}
        return _overlaid(grace, own).model_copy(update=parts)


class ChatPrices(Block):
    input: Usd
    output: Usd


class Provider(Block):
    private_network: bool = False
    api_base: str | None = None
    models: Models = {}
    region: Annotated[str, StringConstraints(pattern=r"^[a-z0-9-]{1,40}$")] | None = None
    api_version: Annotated[str, StringConstraints(pattern=r"^[\w.-]{1,40}$")] | None = None
    voice: Annotated[str, StringConstraints(pattern=r"^\w[\w.:-]{0,99}$")] | None = None
    max_in_flight: Positive | None = None
    usd_per_audio_hour: Usd | None = None
    usd_per_million_tokens: Usd | None = None
    usd_per_million_chat_tokens: ChatPrices | None = None
    usd_per_image: Usd | None = None
    usd_per_million_characters: Usd | None = None

    @field_validator("models")
    @classmethod
    def _run_by_providers(cls, models: Models) -> Models:
        able = [name for name, module in MODULES.items() if module.providers and not module.in_deck]
        if unknown := [name for name in models if name not in able]:
            raise ValueError(f"no provider runs {unknown[0]}; they run {', '.join(able)}")
        return models

    @model_validator(mode="after")
    def _safe_address(self) -> Self:
        if self.api_base is not None:
            _check_address(self.api_base, self.private_network)
        return self


_AS_LISTED = Provider()


class Credentials(Block):
    """Besides `ref`, it takes NAME_key for the worker and for each provider."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, SecretStr] = Field(init=False)

    ref: str = Field(default=VAULT_ROOT, pattern=rf"^{VAULT_ROOT}(/[\w.-]+)?$")

    def inline(self) -> dict[str, str]:
        keys = {
            field.removesuffix("_key"): value.get_secret_value()
            for field, value in self.__pydantic_extra__.items()
        }
        return {name: key for name, key in keys.items() if key and not unset_variable(key)}


class Security(Block):
    min_sensitivity: Annotated[Sensitivity, AnyCase] = Sensitivity.LOW
    external_ceiling: Annotated[Sensitivity, AnyCase] = Sensitivity.MEDIUM
    background_providers: list[ProviderName] = []
    pii_filter: bool = False
    url_hosts: list[Lower] = []

    @field_validator("external_ceiling")
    @classmethod
    def _below_secret(cls, ceiling: Sensitivity) -> Sensitivity:
        if ceiling is Sensitivity.SECRET:
            raise ValueError("HIGH at most: SECRET needs mTLS, which no provider offers")
        return ceiling


class Budget(Block):
    daily: Usd | None = None
    monthly: Usd | None = None


class Budgets(Block):
    total: Budget = Field(default_factory=Budget)
    per_user: Budget = Field(default_factory=Budget)
    users: dict[Lower, Budget] = {}


class Breaker(Block):
    failures: Positive = 3
    cooldown_ms: Positive = 15_000


class Limits(Block):
    upload_mb: Positive = 2048
    recording_hours: Annotated[float, Field(gt=0)] = 12
    json_mb: Positive = 64
    json_nesting: Annotated[int, Field(ge=8, le=200)] = 64
    texts_per_call: Positive = 2048
    document_mb: Positive = 256
    document_pages: Positive = 1000
    image_megapixels: Positive = 100
    parse_memory_mb: Annotated[int, Field(ge=64)] = 1024
    parse_seconds: Annotated[float, Field(gt=0)] = 60
    batch_items: Positive = 100_000
    requests_in_progress: Positive = 512
    batch_concurrency: Positive | None = None
    conversations: Positive = 8
    utterance_seconds: Annotated[int, Field(ge=1, le=300)] = 60
    # Five minutes of FLAC still fit RunPod's 20 MB in base64, however noisy they are.
    piece_seconds: Annotated[int, Field(ge=5, le=300)] = 180


class Address(Block):
    private_network: bool = False
    url: str

    @model_validator(mode="after")
    def _safe_address(self) -> Self:
        _check_address(self.url, self.private_network)
        return self


class Sherpa(Block):
    session_idle_minutes: Annotated[float, Field(gt=0, le=525_600)] = 30
    describe_memories: bool = False
    mcp_ceiling: Annotated[Literal["MEDIUM", "HIGH"], AnyCase] = "MEDIUM"
    webhook: Address | None = None
    supabase: Address | None = None


def _whole_path(path: Path) -> Path:
    # Path.expanduser raises RuntimeError for an unknown ~name.
    if not (expanded := Path(os.path.expanduser(path))).is_absolute():  # noqa: PTH111
        raise ValueError("must be a whole path, such as /mnt/safe/deck")
    return expanded


class WatchedFolder(Block):
    folder: Annotated[Path, AfterValidator(_whole_path)]
    user: Lower = "owner"
    sensitivity: Annotated[Sensitivity, AnyCase] = Sensitivity.MEDIUM
    mode: Annotated[Mode, AnyCase] | None = None
    tags: list[str] = []
    quiet_seconds: Annotated[float, Field(gt=0, le=86_400)] = 10

    @field_validator("sensitivity")
    @classmethod
    def _below_secret(cls, sensitivity: Sensitivity) -> Sensitivity:
        if sensitivity is Sensitivity.SECRET:
            raise ValueError("HIGH at most: SECRET content cannot be remembered")
        return sensitivity


class S3(Block):
    bucket: Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$")]
    private_network: bool = False
    endpoint: str | None = None
    region: Annotated[str, StringConstraints(pattern=r"^[a-z0-9-]{1,40}$")] = "us-east-1"
    key: Lower = "s3"

    @model_validator(mode="after")
    def _safe_address(self) -> Self:
        if self.endpoint is not None:
            _check_address(self.endpoint, self.private_network)
        return self


def _for_each_level(value: object) -> object:
    """A plain number stands for every level but SECRET."""
    levels = [level for level in Sensitivity if level is not Sensitivity.SECRET]
    return value if isinstance(value, dict) else dict.fromkeys(levels, value)


class Storage(Block):
    retention_days: Annotated[
        dict[Annotated[Sensitivity, AnyCase], Annotated[int, Field(ge=1, le=36_500)]],
        BeforeValidator(_for_each_level),
    ] = {}
    s3: S3 | None = None
    internal: Literal["folder", "s3"] = "folder"

    @field_validator("retention_days")
    @classmethod
    def _secret_stays_short(cls, days: dict[Sensitivity, int]) -> dict[Sensitivity, int]:
        if days.get(Sensitivity.SECRET, 0) > SECRET_DAYS:
            raise ValueError(f"SECRET content is kept for {SECRET_DAYS} days at most")
        return days

    @model_validator(mode="after")
    def _has_its_bucket(self) -> Self:
        if self.internal == "s3" and self.s3 is None:
            raise ValueError("internal: s3 needs the bucket's settings under storage.s3")
        return self


def _calendar(url: str) -> str:
    if unset_variable(url) or not url.startswith("http"):
        raise ValueError("must be a URL such as https://host")
    _check_address(url, private_network=False)
    return url


class Audit(Block):
    reviews_per_hour: Count = 20
    usd_per_day: Usd = 0.10
    calendars: list[Annotated[str, AfterValidator(_calendar)]] = []


class Backups(Block):
    folder: Annotated[Path, AfterValidator(_whole_path)]
    every_hours: Annotated[float, Field(ge=1, le=8784)] = 24
    keep: Positive = 7


def _origin(text: str) -> str:
    """As a browser writes it: in lower case, with no path and no default port."""
    origin = text.lower().removesuffix("/")
    if not re.fullmatch(r"\*|[a-z][a-z0-9+.-]*://([a-z0-9_.-]+|\[[0-9a-f:]+\])(:\d+)?", origin):
        raise ValueError("must be an origin such as https://app.example.com, with no path, or *")
    return origin.removesuffix(":443" if origin.startswith("https:") else ":80")


class Config(Block):
    defaults: Defaults = Field(default_factory=Defaults)
    services: Services = Field(default_factory=Services)
    providers: dict[ProviderName, Provider] = {}
    credentials: Credentials = Field(default_factory=Credentials)
    security: Security = Field(default_factory=Security)
    storage: Storage = Field(default_factory=Storage)
    budgets: Budgets = Field(default_factory=Budgets)
    audit: Audit = Field(default_factory=Audit)
    breaker: Breaker = Field(default_factory=Breaker)
    limits: Limits = Field(default_factory=Limits)
    sherpa: Sherpa = Field(default_factory=Sherpa)
    watch: list[WatchedFolder] = []
    embedding_aliases: dict[str, str] = {}
    vision_models: list[Lower] = []
    cors_origins: list[Annotated[str, AfterValidator(_origin)]] = []
    backups: Backups | None = None
    replay: bool = True

    def providers_for(self, module: Module) -> list[str]:
        """Those of the module's own chain, then those that this file sets up for it."""
        wrapped = [each.name for each in module.uses] if module.in_deck else []
        further = [
            name
            for name in self._providers_in_use
            for each in (module.name, *wrapped)
            if models_of(name, each) or each in self.provider(name).models
        ]
        return list(dict.fromkeys([*module.providers, *further])) if module.providers else []

    def provider(self, name: str) -> Provider:
        return self.providers.get(name) or _AS_LISTED

    @functools.cached_property
    def _providers_in_use(self) -> list[str]:
        allowed = (
            self.services.policy(name).external.providers_allowed for name in get_args(ServiceName)
        )
        return list(dict.fromkeys([*itertools.chain(*allowed), *self.providers]))

    @model_validator(mode="after")
    def _providers_are_set_up(self) -> Self:
        known = {*HOSTS, *self.providers}
        for field in self.credentials.model_extra or {}:
            if field not in (f"{name}_key" for name in ("worker", *known)):
                raise SettingError(("credentials", field), "unknown key")
        for name in self.providers:
            self._check_provider(name, ("providers", name))
        for where, name in self._named_providers():
            if name not in known:
                raise SettingError(where, _unknown_provider(name))
            if "providers_blocked" not in where:
                self._check_provider(name, where)
        return self

    def _named_providers(self) -> Iterator[tuple[tuple[str | int, ...], str]]:
        for place, name in enumerate(self.security.background_providers):
            yield ("security", "background_providers", place), name
        for label, service in self.services:
            for field in ("providers_allowed", "providers_blocked", "llm_provider", "tts_provider"):
                where, named = (
                    ("services", label, "external", field),
                    getattr(service.external, field),
                )
                if isinstance(named, list):
                    yield from (((*where, place), name) for place, name in enumerate(named))
                elif named:
                    yield where, named

    def _check_provider(self, name: str, where: tuple[str | int, ...]) -> None:
        settings = self.provider(name)
        if not settings.api_base and name not in HOSTS:
            raise SettingError(where, _unknown_provider(name))
        if not settings.api_base and (name in _NEED_ADDRESS or name not in LITELLM_PROVIDERS):
            api = "its API" if name in LITELLM_PROVIDERS else "its OpenAI-compatible API"
            raise SettingError(where, f"give the address of {api} as providers.{name}.api_base")
        if not settings.models and name not in PROVIDERS:
            raise SettingError(where, f"name a model, as in providers.{name}.models.CHAT")
        # A provider is sent the key that has its name.
        taken = {LOCAL, SUPABASE_KEY, WEBHOOK_KEY, BACKUP_KEY, "worker"}
        taken.add(self.storage.s3.key if self.storage.s3 else "s3")
        for _, service in self.services:
            taken.update(label for label, _ in service.self_hosted.by_name())
        if name in taken:
            raise SettingError(where, f"{name} is the name of an endpoint, or of another key")


def _unknown_provider(name: str) -> str:
    close = difflib.get_close_matches(_ALSO_CALLED.get(name, name), HOSTS, n=1)
    return (
        f"unknown provider{f' (is it {close[0]}?)' if close else ''}. Use LiteLLM's name for it, "
        f"or give an OpenAI-compatible address as providers.{name}.api_base"
    )

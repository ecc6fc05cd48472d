"""Who is calling, and which user's data they may act on."""

import asyncio
import functools
from dataclasses import dataclass
from uuid import UUID

import jwt

from contract.errors import PolicyRefusal, TargetUnavailable, Unauthorized
from deck.alfred.run import Services
from deck.config.schema import SUPABASE_KEY, unset_variable
from deck.sherpa.inputs import DEFAULT_PRODUCT, About
from ledger.users import User, Users


@dataclass(frozen=True)
class Subject:
    """The user and product that a request is about."""

    user: User
    named_product: str | None = None
    withholds_high: bool = False
    """Whether HIGH content is withheld, as it is from an assistant."""

    @property
    def user_id(self) -> UUID:
        return self.user.user_id

    @property
    def product(self) -> str:
        return self.named_product or DEFAULT_PRODUCT

    @property
    def key(self) -> dict[str, object]:
        """The two values by which queries select a subject's rows."""
        return {"user_id": self.user_id, "product": self.product}

    def reaches(self, product: str) -> bool:
        """A request that names no product may reach a row of any product by its id."""
        return self.named_product in (None, product)


async def subject_of(users: Users, caller: User, about: About, withholds_high: bool) -> Subject:
    if about.user_id is None or about.user_id == caller.user_id:
        return Subject(caller, about.product, withholds_high)
    if not (caller.is_owner or caller.is_service):
        raise PolicyRefusal("This token acts only as its own user", code="OTHER_USER")
    return Subject(await users.by_id(about.user_id), about.product, withholds_high)


async def authenticate(services: Services, token: str) -> User:
    """DECK's own tokens have no dots, and a JWT has two."""
    if token.count(".") == 2 and (supabase := services.config.sherpa.supabase):
        if variable := unset_variable(supabase.url):
            raise Unauthorized(f"Supabase tokens are disabled: {variable} is not set")
        issuer = f"{supabase.url.rstrip('/').removesuffix('/auth/v1')}/auth/v1"
        return await _supabase_user(services, issuer, token)
    return await services.ledger.users.authenticate(token)


@functools.lru_cache(maxsize=1)
def _published_keys(issuer: str) -> jwt.PyJWKClient:
    return jwt.PyJWKClient(f"{issuer}/.well-known/jwks.json", lifespan=600, timeout=10)


async def _supabase_user(services: Services, issuer: str, token: str) -> User:
    key: str | jwt.PyJWK
    try:
        secret = services.vault.secrets().get(SUPABASE_KEY)
        if secret and jwt.get_unverified_header(token).get("alg") == "HS256":
            key, algorithms = secret, ["HS256"]
        else:
            key = await asyncio.to_thread(_published_keys(issuer).get_signing_key_from_jwt, token)
            algorithms = ["ES256", "RS256"]
        claims = jwt.decode(
            token,
            key,
            algorithms,
            {"require": ["exp", "sub"]},
            audience="authenticated",
            issuer=issuer,
            leeway=10,
        )
        user_id = UUID(claims["sub"])
    except jwt.PyJWKClientConnectionError:
        raise TargetUnavailable("Supabase's signing keys could not be fetched") from None
    except (jwt.PyJWTError, ValueError) as error:
        raise Unauthorized(f"The Supabase token was refused ({type(error).__name__})") from None
    if claims.get("is_anonymous"):
        raise Unauthorized("Anonymous Supabase users are not admitted")
    user = await services.ledger.users.admit(user_id, claims.get("email") or None)
    if user.is_owner or user.is_service:
        raise Unauthorized("A Supabase token cannot act as the owner or as a service")
    return user

"""Who is calling, by a token of DECK's own or of Supabase."""

import asyncio
import functools
from uuid import UUID

import jwt

from contract.errors import TargetUnavailable, Unauthorized
from deck.alfred.run import Services
from deck.config.schema import SUPABASE_KEY, unset_variable
from ledger.users import User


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

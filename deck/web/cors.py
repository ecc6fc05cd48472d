"""Which other sites' pages may call the API: those in `cors_origins`."""

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from contract.errors import SetupError
from deck.web.parts import Parts


class CorsMiddleware(CORSMiddleware):
    """It never allows cookies, so a page needs a token and cannot use the console's session.

    It goes around the application: one of its own middlewares would not see the reply to a fault.
    """

    def __init__(self, app: ASGIApp, parts: Parts) -> None:
        super().__init__(
            app,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["*"],
            allow_private_network=True,
        )
        self._services = parts.services

    def is_allowed_origin(self, origin: str) -> bool:
        try:
            return not {origin, "*"}.isdisjoint(self._services.config.cors_origins)
        except SetupError:
            return False

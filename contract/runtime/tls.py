"""TLS 1.3, for DECK and the worker alike.

A bundle is a folder that `deck tls` wrote: the authority's certificate, and one identity.
"""

import functools
import ssl
from pathlib import Path

from contract.errors import SetupError

AUTHORITY = "ca.pem"
IDENTITY = "identity.pem"


def server_context(bundle: Path, *, mutual: bool) -> ssl.SSLContext:
    context = _loaded(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), bundle)
    context.verify_mode = ssl.CERT_REQUIRED if mutual else ssl.CERT_NONE
    return context


@functools.cache
def client_context(bundle: Path | None = None) -> ssl.SSLContext:
    """With a bundle it trusts that authority alone; without, the system's."""
    if bundle:
        return _loaded(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), bundle)
    context = ssl.create_default_context()
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    return context


def _loaded(context: ssl.SSLContext, bundle: Path) -> ssl.SSLContext:
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    try:
        context.load_verify_locations(bundle / AUTHORITY)
        context.load_cert_chain(bundle / IDENTITY)
    except OSError as error:
        raise SetupError(
            f"Cannot load the certificates in {bundle} ({error.strerror}). `deck tls` issues them."
        ) from None
    return context

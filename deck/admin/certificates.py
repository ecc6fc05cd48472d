"""DECK's own certificate authority, and the bundles that it issues."""

import ipaddress
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import cast

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from contract.errors import BadInput
from contract.runtime.tls import AUTHORITY, IDENTITY
from ledger.store.files import replacing

AUTHORITY_LIFE = timedelta(days=20 * 365)
IDENTITY_LIFE = timedelta(days=2 * 365)

_AUTHORITY_WITH_KEY = "authority.pem"
_SERVER, _CLIENT = ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH
_PEM = serialization.Encoding.PEM
_LOOPBACK = ["localhost", "127.0.0.1", "::1"]


class Authority:
    """Made on first use. `folder` is also DECK's own bundle."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        secret = folder / _AUTHORITY_WITH_KEY
        if not secret.exists():
            _write(secret, _new_authority())
        pem = secret.read_bytes()
        self._key = cast(ec.EllipticCurvePrivateKey, serialization.load_pem_private_key(pem, None))
        self._certificate = x509.load_pem_x509_certificate(pem)

    def issue_own(self, hosts: list[str]) -> Path:
        """The names of the last certificate are kept, so that renewing needs none."""
        names = [_address(host) for host in [*_LOOPBACK, *hosts]]
        if old := issued(self._folder).get(self._folder):
            names += old.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        return self._issue(self._folder, "DECK", [_SERVER, _CLIENT], list(dict.fromkeys(names)))

    def issue_worker(self, host: str) -> Path:
        address = _address(host)
        return self._issue(self._folder / "workers" / host, host, [_SERVER], [address])

    def issue_client(self, name: str) -> Path:
        if not re.fullmatch(r"\w[\w.@-]{0,63}", name, re.ASCII):
            raise BadInput(f"A client's name takes letters, digits and . @ - _, not {name!r}")
        return self._issue(self._folder / "clients" / name, name, [_CLIENT], [])

    def _issue(
        self,
        bundle: Path,
        name: str,
        uses: list[x509.ObjectIdentifier],
        addresses: list[x509.GeneralName],
    ) -> Path:
        key = ec.generate_private_key(ec.SECP256R1())
        signer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        draft = (
            _draft(_named(name[:64]), key, IDENTITY_LIFE)
            .issuer_name(self._certificate.subject)
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
            .add_extension(x509.ExtendedKeyUsage(uses), critical=False)
            .add_extension(signer, critical=False)
        )
        if addresses:
            draft = draft.add_extension(x509.SubjectAlternativeName(addresses), critical=False)
        _write(bundle / AUTHORITY, self._certificate.public_bytes(_PEM))
        _write(bundle / IDENTITY, _with_key(draft.sign(self._key, hashes.SHA256()), key))
        return bundle


def issued(folder: Path) -> dict[Path, x509.Certificate]:
    """The certificate of each bundle."""
    paths = sorted(folder.rglob(IDENTITY))
    return {path.parent: x509.load_pem_x509_certificate(path.read_bytes()) for path in paths}


def is_whole(name: str, pem: bytes, authority: bytes | None) -> bool:
    """Whether a bundle's file parses, is signed, and has its certificate's key if it needs one.

    `authority` is the `ca.pem` beside it. Files that `deck tls` does not write always pass.
    """
    if name not in (AUTHORITY, IDENTITY, _AUTHORITY_WITH_KEY):
        return True
    try:
        certificate = x509.load_pem_x509_certificate(pem)
        if name != IDENTITY:
            certificate.verify_directly_issued_by(certificate)
        elif authority and is_whole(AUTHORITY, authority, None):
            certificate.verify_directly_issued_by(x509.load_pem_x509_certificate(authority))
        return name == AUTHORITY or (
            serialization.load_pem_private_key(pem, None).public_key() == certificate.public_key()
        )
    except (ValueError, TypeError, InvalidSignature, UnsupportedAlgorithm, x509.InvalidVersion):
        return False


def _new_authority() -> bytes:
    key, name = ec.generate_private_key(ec.SECP256R1()), _named("DECK certificate authority")
    signs_certificates = x509.KeyUsage(
        key_cert_sign=True,
        crl_sign=True,
        digital_signature=False,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    draft = (
        _draft(name, key, AUTHORITY_LIFE)
        .issuer_name(name)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(signs_certificates, critical=True)
    )
    return _with_key(draft.sign(key, hashes.SHA256()), key)


def _draft(
    subject: x509.Name, key: ec.EllipticCurvePrivateKey, life: timedelta
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        # The other machine's clock may be behind.
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + life)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _named(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])


def _address(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        if not re.fullmatch(r"[\w-]+(\.[\w-]+)*", host, re.ASCII):
            raise BadInput(f"{host!r} is not a host name or an IP address") from None
        return x509.DNSName(host.lower())


def _with_key(certificate: x509.Certificate, key: ec.EllipticCurvePrivateKey) -> bytes:
    plain = serialization.NoEncryption()
    secret = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, plain)
    return certificate.public_bytes(_PEM) + secret


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)

"""E-mail addresses and phone numbers, in the form in which they are compared."""

import contextlib
import re
import unicodedata
from dataclasses import dataclass
from typing import Literal

import phonenumbers

_ADDRESS = re.compile(r"([\w.!#$%&'*+/=?^`{|}~-]+)@([\w-]+(?:\.[\w-]+)+)")
_ROLES = """
accounts admin administracion atencion atencionalcliente ayuda billing bookings careers citas
clientes comercial compras contabilidad contact contacto correo direccion email enquiries example
facturacion facturas finance general gerencia hello help hola hr info informacion jobs legal mail
marketing na no none noemail noreply nobody notiene office oficina orders pedidos prensa press
recepcion reception reservas rrhh sales secretaria service sincorreo soporte staff support team test
unknown ventas webmaster
"""
_ROLE = re.compile(rf"(?:{'|'.join(_ROLES.split())})(?:[\d.+_-].*)?")
_GMAIL = ("gmail.com", "googlemail.com")
_EXTENSION = re.compile(r"(?:ext\w*|x|#)\W*(\d+)\W*$", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"\d?(\d)\1+|0?1234567(?:8|89|890)?")
_MEXICO = 52


@dataclass(frozen=True)
class Contact:
    field: Literal["email", "phone"]
    key: str
    """An address, or a number without its country's code."""
    use: Literal["personal", "unknown", "shared"]
    country: int | None = None

    def __str__(self) -> str:
        return f"+{self.country}{self.key}" if self.country else self.key


def email(text: str) -> Contact | None:
    found = list(_ADDRESS.finditer(unicodedata.normalize("NFC", text).lower()))
    if len({each[0] for each in found}) != 1:
        return None
    user, domain = found[0][1].lstrip("'"), found[0][2]
    use: Literal["personal", "shared"] = "shared" if _ROLE.fullmatch(user) else "personal"
    if domain in _GMAIL:  # Elsewhere, dots and tags may tell two mailboxes apart.
        user, domain = user.partition("+")[0].replace(".", ""), _GMAIL[0]
    return Contact("email", f"{user}@{domain}", use)


def phone(text: str, region: str | None) -> Contact | None:
    extension = _EXTENSION.search(text)
    number = text[: extension.start()] if extension else text
    suffix = f" ext. {extension[1]}" if extension else ""
    # A spreadsheet may have made a decimal number of it.
    digits = re.sub(r"[^0-9]", "", re.sub(r"^(\d+)\.0$", r"\1", number))
    if not 7 <= len(digits) <= 17:
        return None
    if parsed := _parse(number, digits, region):
        country, key = parsed.country_code, phonenumbers.national_significant_number(parsed)
        mobile = phonenumbers.number_type(parsed) == phonenumbers.PhoneNumberType.MOBILE
    elif re.match(r"\D*\+|\W*00", number):
        return None
    else:
        country, key, mobile = None, digits.removeprefix("0"), False
    if _PLACEHOLDER.fullmatch(key):
        return None
    return Contact("phone", key + suffix, "personal" if mobile else "unknown", country)


def _parse(number: str, digits: str, region: str | None) -> phonenumbers.PhoneNumber | None:
    """None where the country is not known."""
    # Mexico's mobiles were dialled with a 1 after the code until 2019, and many are saved so.
    if len(bare := digits.removeprefix("00")) == 13 and bare.startswith(f"{_MEXICO}1"):
        return phonenumbers.PhoneNumber(_MEXICO, int(bare[3:]))
    if re.match(r"\D*\+|\W*00", number):
        with contextlib.suppress(phonenumbers.NumberParseException):
            parsed = phonenumbers.parse(f"+{bare}")
            return parsed if phonenumbers.is_possible_number(parsed) else None
        return None
    # A spreadsheet drops the plus sign, and few countries' own numbers have eleven digits.
    for attempt in [*([digits] if region else []), *([f"+{digits}"] if digits[10:] else [])]:
        with contextlib.suppress(phonenumbers.NumberParseException):
            if phonenumbers.is_valid_number(parsed := phonenumbers.parse(attempt, region)):
                return parsed
    return None

"""Where an invoice comes from, which says how it writes dates, amounts and `$`."""

import re
from dataclasses import dataclass

from contract.languages import language_code
from contract.request import Context
from deck.modules.field_extractor.invoice.sheet import Sheet

_US_STATES = (
    "al|ak|az|ar|ca|co|ct|dc|de|fl|ga|hi|id|il|in|ia|ks|ky|la|me|md|ma|mi|mn|ms|mo|mt|ne|nv|nh|nj|"
    "nm|ny|nc|nd|oh|ok|or|pa|ri|sc|sd|tn|tx|ut|vt|va|wa|wv|wi|wy|alabama|alaska|arizona|arkansas|"
    "california|colorado|connecticut|delaware|florida|georgia|hawaii|idaho|illinois|indiana|iowa|"
    "kansas|kentucky|louisiana|maine|maryland|massachusetts|michigan|minnesota|mississippi|"
    "missouri|montana|nebraska|nevada|hampshire|jersey|york|carolina|dakota|ohio|oklahoma|oregon|"
    "pennsylvania|rhode island|tennessee|texas|utah|vermont|virginia|washington|wisconsin|wyoming"
)
UK_POSTCODE = r"[a-z]{1,2}\d[a-z\d]? \d[a-z]{2}"
# The country with the most different signs wins. On a tie, the first.
_SIGNS = {
    country: [re.compile(rf"(?<![a-z])(?:{sign})(?![a-z])") for sign in signs]
    for country, signs in {
        "AR": (r"c\.? ?u\.? ?i\.? ?t", "afip|ingresos brutos", r"c\.?a\.?e\.? ?n", "inscripto"),
        "MX": (r"r\.? ?f\.? ?c", "cfdi", "folio fiscal", r"de c\.? ?v"),
        "CO": (r"n\.?i\.?t", "dian|cufe", "colombia|bogota", "rete ?(?:fuente|ica|iva)"),
        "UY": ("uruguay|montevideo", "dgi"),
        "CL": (r"r\.? ?u\.? ?t", r"s\.?i\.?i", "giro ?:|comuna", "chile"),
        "PE": (r"r\.?u\.?c", "igv|sunat"),
        "ES": (r"[cn]\.? ?i\.? ?f", "irpf|igic", "registro mercantil|espana"),
        "GB": ("£", "sort code", "england|scotland|united kingdom", UK_POSTCODE),
        "AU": ("abn", "australia"),
        "CA": (r"[a-z]\d[a-z] \d[a-z]\d", "canada|hst"),
        "US": (rf"(?:{_US_STATES}),? ?\d{{5}}(?!\d)", "f?ein", "sales tax"),
    }.items()
}  # fmt: skip
_ENGLISH_SPEAKING = ("GB", "AU", "CA", "US")


@dataclass(frozen=True)
class Origin:
    country: str | None
    language: str | None
    """These two are what the document itself shows. The rest is what the request says."""
    reader_country: str | None
    reader_language: str | None
    reader_currency: str | None


def origin_of(sheet: Sheet, context: Context) -> Origin:
    counts = {
        country: sum(bool(sign.search(sheet.folded)) for sign in signs)
        for country, signs in _SIGNS.items()
        if sheet.language in (None, "en") or country not in _ENGLISH_SPEAKING
    }
    if "$" in sheet.text and "£" not in sheet.text:
        counts["GB"] = 0  # A product's code may look like a postcode.
    country = max(counts, key=counts.__getitem__)
    tags = [tag for tag in (context.ambiente.locale, context.lang) if tag]
    regions = (re.search(r"[-_]([A-Za-z]{2})(?![A-Za-z])", tag) for tag in tags)
    return Origin(
        country if counts[country] else None,
        sheet.language,
        next((each[1].upper() for each in regions if each), None),
        next(filter(None, map(language_code, tags)), None),
        (context.ambiente.currency or "").upper() or None,
    )

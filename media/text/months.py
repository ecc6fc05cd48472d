"""The names of the months, in lower case and without accents, with their numbers."""

_SPANISH_AND_ENGLISH = (
    "enero ene january jan",
    "febrero february feb",
    "marzo march mar",
    "abril abr april apr",
    "mayo may",
    "junio june jun",
    "julio july jul",
    "agosto august aug",
    "septiembre setiembre september sept sep",
    "octubre october oct",
    "noviembre november nov",
    "diciembre dic december dec",
)
# French, German, Catalan, Portuguese and Italian, and "ago" and "set", which are English words.
_OTHERS = (
    "janvier janv januar gener janeiro gennaio",
    "fevrier fev fevr februar febrer fevereiro febbraio",
    "mars marz marc marco",
    "avril avr aprile",
    "mai maig maio maggio",
    "juin juni juny junho giugno",
    "juillet juil juli juliol julho luglio",
    "ago aout agost",
    "set septembre setembre setembro settembre",
    "octobre oktober okt outubro ottobre",
    "novembre novembro",
    "decembre dezember dez desembre dezembro dicembre",
)


def _numbered(months: tuple[str, ...]) -> dict[str, int]:
    return {name: number for number, names in enumerate(months, 1) for name in names.split()}


MONTHS = _numbered(_SPANISH_AND_ENGLISH)
"""For running text in Spanish or English."""
MONTHS_IN_ALL_LANGUAGES = MONTHS | _numbered(_OTHERS)
"""For a date with its day and year, where a name cannot be mistaken for another word."""

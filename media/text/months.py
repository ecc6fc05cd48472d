"""The Spanish and English months, in lower case and without accents, with their numbers."""

_NAMES = (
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
MONTHS = {name: number for number, names in enumerate(_NAMES, 1) for name in names.split()}

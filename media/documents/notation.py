"""How plain text shows what a document's formatting says: powers, list numbers and table rows."""

from collections.abc import Sequence

_PLAIN = "0123456789+-\u2212=()"
_RAISED = str.maketrans(_PLAIN, "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾")
_LOWERED = str.maketrans(_PLAIN, "₀₁₂₃₄₅₆₇₈₉₊₋₋₌₍₎")
_ROMAN = {
    **{"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40},
    **{"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1},
}
_MOST_LINES_IN_A_CELL = 5


def shifted(text: str, is_raised: bool) -> str:
    """A superscript or subscript. Letters alone stay as they are, as in "1st"."""
    if set(text) <= set(f"{_PLAIN} "):
        return text.translate(_RAISED if is_raised else _LOWERED)
    if any(map(str.isdecimal, text)):
        return f"{'^' if is_raised else '_'}({text})"
    return text


def list_label(style: str, number: int) -> str:
    """`style` is `bullet`, `decimal`, or `lower` or `upper` followed by `_alpha` or `_roman`."""
    if style == "bullet":
        return "-"
    label = str(number)
    if style.endswith("alpha") and 0 < number < 1000:
        label = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    elif style.endswith("roman") and 0 < number < 4000:
        label = ""
        for letters, value in _ROMAN.items():
            times, number = divmod(number, value)
            label += letters * times
    return f"{label.upper() if style.startswith('upper') else label}."


def row_text(cells: Sequence[str]) -> str:
    # Mail lays out whole pages in cells, and those keep their lines.
    if len(cells) == 1 or any(cell.count("\n") >= _MOST_LINES_IN_A_CELL for cell in cells):
        return "\n".join(filter(None, cells))
    return " | ".join(" ".join(cell.split()) for cell in cells).rstrip(" |")

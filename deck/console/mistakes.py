"""What is wrong with what someone typed, in that person's language."""

from collections.abc import Mapping

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from contract.base import M
from contract.errors import BadInput
from deck.console.language import N_, _
from deck.sherpa.periods import OUT_OF_ORDER

_NOT_VALID = N_("That value is not valid here.")
_FAULTS = {
    "missing": N_("This cannot be left blank."),
    "string_too_long": N_("Use %(max_length)s characters or fewer."),
    "too_long": N_("Give %(max_length)s at most."),
    "too_short": N_("Give %(min_length)s at least."),
    "greater_than": N_("Give a number above %(gt)s."),
    "greater_than_equal": N_("Give %(ge)s or more."),
    "less_than": N_("Give a number below %(lt)s."),
    "less_than_equal": N_("Give %(le)s or less."),
}
_KINDS = {
    "int": N_("Give a whole number."),
    "float": N_("Give a number."),
    "decimal": N_("Give a number."),
    "date": N_("Give a date."),
    "literal": N_("Choose one of the options."),
    "enum": N_("Choose one of the options."),
    "list": N_('Give a list, such as ["one", "two"].'),
}


class Mistake(BadInput):
    """Its message is already in the reader's words. `field` is the name of the control at fault."""

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


def read(model: type[M], fields: Mapping[str, object], prefix: str = "") -> M:
    """`prefix` stands before each field's name in the form."""
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        if not fault["loc"]:
            message = fault["msg"].removeprefix("Value error, ")
            if message == OUT_OF_ORDER:
                raise Mistake(_("The last day is before the first."), "until") from None
            raise BadInput(message) from None
        raise Mistake(_advice(fault), f"{prefix}{fault['loc'][0]}") from None


def _advice(fault: ErrorDetails) -> str:
    is_blank = isinstance(fault["input"], str) and not fault["input"].strip()
    kind = "missing" if is_blank else fault["type"]
    limits = {name: str(limit).removesuffix(".0") for name, limit in fault.get("ctx", {}).items()}
    return _(_FAULTS.get(kind) or _KINDS.get(kind.partition("_")[0], _NOT_VALID), **limits)

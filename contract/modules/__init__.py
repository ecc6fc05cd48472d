"""The modules' M-CONTRACTs, one to a file. A new file here is found without being listed."""

from importlib import import_module
from pkgutil import iter_modules

from contract.errors import BadInput, NotFound
from contract.modules.base import Module
from contract.request import Request


def _discover() -> dict[str, Module]:
    found: dict[str, Module] = {}
    for file in iter_modules(__path__):
        for value in vars(import_module(f"{__name__}.{file.name}")).values():
            if isinstance(value, Module) and found.setdefault(value.name, value) is not value:
                raise ImportError(f"{file.name}.py declares a second module named {value.name}")
    return dict(sorted(found.items()))


MODULES = _discover()


def module_named(name: str) -> Module:
    if name not in MODULES:
        known = ", ".join(MODULES)
        raise NotFound(f"Unknown module {name!r}. Modules: {known}", code="UNKNOWN_MODULE")
    return MODULES[name]


def module_for(request: Request) -> Module:
    """The module that a request names, once the request is known to fit its M-CONTRACT."""
    module = module_named(request.routing.module)
    contract, payload = module.contract, request.payload
    wanted = request.routing.version or contract.version
    if wanted.split(".")[0] != contract.version.split(".")[0]:
        raise BadInput(
            f"{module.name} is at version {contract.version}, not {wanted}",
            code="UNSUPPORTED_VERSION",
        )
    if payload.type not in contract.capabilities.payload_types:
        accepted = " or ".join(contract.capabilities.payload_types)
        raise BadInput(
            f"{module.name} takes {accepted}, not {payload.type}", code="WRONG_PAYLOAD_TYPE"
        )
    if payload.schema_expected not in (None, contract.schemas.output):
        raise BadInput(
            f"payload.schema_expected: {module.name} gives {contract.schemas.output}",
            code="UNSUPPORTED_SCHEMA",
        )
    return module

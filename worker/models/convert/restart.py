"""Getting torch in the middle of a conversion."""

from contract.runtime.extras import TORCH_EXTRA
from worker.models.store import Report

_BEGAN_WITH_TORCH = TORCH_EXTRA.is_installed


class TorchArrived(Exception):
    """The process must start again: CTranslate2 and transformers look for torch only once."""


def require_torch(report: Report) -> None:
    TORCH_EXTRA.require(report)
    if not _BEGAN_WITH_TORCH:
        raise TorchArrived

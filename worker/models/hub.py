"""Model files that are used as they are published."""

from pathlib import Path

from huggingface_hub import (
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    try_to_load_from_cache,
)

from contract.errors import SetupError


def hub_file(repository: str, path: str, otherwise: str) -> Path:
    """Once downloaded it needs no network. `otherwise` says what to do if the hub fails."""
    if isinstance(cached := try_to_load_from_cache(repository, path), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(repository, path))
    except Exception as error:  # noqa: BLE001 - the hub's client raises those of its HTTP library
        raise SetupError(
            f"Cannot download {Path(path).name} from the Hub's {repository} "
            f"({type(error).__name__}). {otherwise}"
        ) from None


def check_reachable(repository: str, path: str) -> None:
    """Ask the hub whether it would give this file, without downloading it."""
    try:
        get_hf_file_metadata(hf_hub_url(repository, path), timeout=5)
    except Exception as error:  # noqa: BLE001 - as above
        raise SetupError(
            f"{repository} is not downloaded, and the Hub does not give it ({type(error).__name__})"
        ) from None

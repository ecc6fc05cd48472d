"""ZIP archives, which is also what Office files are."""

import io
import zipfile
import zlib
from collections.abc import Mapping

from contract.errors import BadInput, LimitExceeded

MAX_INFLATION_MB = 64


def unzipped(data: bytes) -> dict[str, bytes]:
    """Its files, by path. An archive that would grow too much is refused unopened."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = [each for each in archive.infolist() if not each.is_dir()]
            if sum(each.file_size for each in members) > len(data) + MAX_INFLATION_MB * 2**20:
                raise LimitExceeded(
                    f"The archive would grow by more than {MAX_INFLATION_MB} MB if unpacked"
                )
            return {each.filename: _member(archive, each) for each in members}
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError):
        raise BadInput(
            "The archive or Office file is damaged, or needs a password", code="INVALID_ZIP"
        ) from None


def _member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    # Given a size, zipfile stops these two at it. It inflates the others without bound.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise zipfile.BadZipFile
    with archive.open(member) as file:
        return file.read(member.file_size)


def zipped(members: Mapping[str, bytes]) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()

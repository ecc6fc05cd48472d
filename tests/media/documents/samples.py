"""Made-up Office files and archives."""

import io
import zipfile
from pathlib import Path

WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"


def file(name):
    return (Path(__file__).parent / "files" / name).read_bytes()


def zipped(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def docx(body, prologue=""):
    xml = f'{prologue}<document xmlns="{WORD}"><body>{body}</body></document>'
    return zipped({"word/document.xml": xml})

"""Sending stored content so that a page can play or show it, and a browser can never run it."""

import re
from collections.abc import Iterator
from typing import BinaryIO
from urllib.parse import quote

from fastapi import Request, Response
from fastapi.responses import StreamingResponse

from deck.config.schema import MEGABYTE
from media.file_types import media_type

_RANGE = re.compile(r"bytes=([0-9]{1,18})-([0-9]{0,18})")


def file_reply(http: Request, file: BinaryIO, size: int, name: str) -> Response:
    """A player seeks by asking for a range. Other forms of range get the whole file."""
    headers = {
        "Accept-Ranges": "bytes",
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}",
        "Content-Security-Policy": "default-src 'none'; sandbox",
    }
    start, end, status = 0, size, 200
    if asked := _RANGE.fullmatch(http.headers.get("range", "")):
        start, end, status = int(asked[1]), min(int(asked[2] or size) + 1, size), 206
        if start >= end:
            file.close()
            return Response(None, 416, {"Content-Range": f"bytes */{size}"})
        headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"

    def chunks() -> Iterator[bytes]:
        with file:
            file.seek(start)
            for at in range(start, end, MEGABYTE):
                yield file.read(min(MEGABYTE, end - at))

    headers["Content-Length"] = str(end - start)
    return StreamingResponse(chunks(), status, headers, media_type(name))

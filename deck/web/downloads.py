"""Replying with a file to save."""

from urllib.parse import quote

from fastapi import Response

from deck.sherpa.memory.exports import Download


def attachment(download: Download) -> Response:
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(download.name, safe='')}",
        "X-Content-Type-Options": "nosniff",
    }
    return Response(download.content, headers=headers, media_type=download.media_type)

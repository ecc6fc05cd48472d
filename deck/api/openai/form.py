"""Multipart forms, streamed. Starlette's own reader spools files to disk as plaintext."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from contract.errors import BadInput, LimitExceeded
from deck.web.caller import Caller
from ledger.store.content import Blob

MOST_FIELD_BYTES = 64 * 1024
MOST_PARTS = 100


@dataclass
class _Parts:
    fields: list[tuple[str, bytearray]] = field(default_factory=list)
    file_chunks: list[bytes] = field(default_factory=list)
    header: bytearray = field(default_factory=bytearray)
    name: str = ""
    has_file: bool = False
    ended: bool = False

    def add_to_header(self, data: bytes, start: int, end: int) -> None:
        self.header += data[start:end]

    def end_header(self) -> None:
        lowered = self.header.lower()
        if lowered.startswith(b"content-disposition"):
            _, options = parse_options_header(bytes(self.header[len(b"content-disposition") :]))
            self.name = options.get(b"name", b"").decode("latin-1")
        self.header.clear()

    def begin_data(self) -> None:
        if len(self.fields) == MOST_PARTS or (self.name == "file" and self.has_file):
            raise BadInput(f"The form takes one file and {MOST_PARTS} fields at most")
        if self.name == "file":
            self.has_file = True
        else:
            self.fields.append((self.name, bytearray()))

    def add_data(self, data: bytes, start: int, end: int) -> None:
        if self.name == "file":
            self.file_chunks.append(data[start:end])
            return
        _, value = self.fields[-1]
        value += data[start:end]
        if len(value) > MOST_FIELD_BYTES:
            raise LimitExceeded("A form field is over 64 KB. Send the recording as `file`.")

    def end(self) -> None:
        self.ended = True


async def read_form(caller: Caller) -> tuple[Blob, dict[str, str | list[str]]]:
    """The stored `file`, and the other fields. A name that ends in [] gives a list."""
    kind, options = parse_options_header(caller.http.headers.get("content-type"))
    if kind.lower() != b"multipart/form-data" or b"boundary" not in options:
        raise BadInput("Send multipart/form-data, with the recording as `file`")
    parts = _Parts()
    body = caller.stream(caller.config.limits.upload_mb, "upload_mb")

    async def file_chunks() -> AsyncIterator[bytes]:
        parser = MultipartParser(
            options[b"boundary"],
            {
                "on_header_field": parts.add_to_header,
                "on_header_value": parts.add_to_header,
                "on_header_end": parts.end_header,
                "on_headers_finished": parts.begin_data,
                "on_part_data": parts.add_data,
                "on_end": parts.end,
            },
        )
        async for chunk in body:
            parser.write(chunk)
            if parts.file_chunks:
                yield b"".join(parts.file_chunks)
                parts.file_chunks.clear()
        if not (parts.ended and parts.has_file):
            raise BadInput("The form has no `file`" if parts.ended else "The form was cut short")

    try:
        blob = await caller.ledger.content.upload(caller.user.user_id, file_chunks())
        texts = [(name, value.decode()) for name, value in parts.fields]
    except (FormParserError, UnicodeDecodeError):
        raise BadInput("The body is not a valid multipart form in UTF-8") from None
    fields: dict[str, str | list[str]] = {}
    for name, text in texts:
        listed = [each for other, each in texts if other == name]
        fields[name.removesuffix("[]")] = listed if name.endswith("[]") else text
    return blob, fields

"""Commands that run a module."""

import base64
import mimetypes
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO, Unpack

import typer

from contract.errors import BadInput, DeckError, PolicyRefusal
from deck.cli.connect import connect
from deck.cli.options import (
    Lang,
    Mode,
    ModuleName,
    Options,
    Sensitivity,
    parse_options,
    session_start,
)
from deck.cli.progress import showing_progress
from deck.cli.show import AsJson, note, plain, print_json, summary
from deck.formats import Format, Warnings, about_values, render
from deck.requests import Json

if TYPE_CHECKING:
    from deck.client import Client, Result
    from deck.client.client import Terms

app = typer.Typer()

FAILED, PARTIAL = 1, 3


def _source(path: Path) -> Path | BinaryIO:
    return sys.stdin.buffer if str(path) == "-" else path


def _attempt(
    work: "Callable[..., Result[Any]]", *arguments: object, **terms: "Unpack[Terms]"
) -> Json:
    """The contract's response, failures included."""
    try:
        return work(*arguments, watch=showing_progress, **terms).json
    except DeckError as error:
        if error.response is None:
            raise
        return error.response


def _report(response: Json, text: str | None, as_json: bool, about: str = "deck") -> int:
    """Print a response, and give its exit status."""
    if as_json:
        print_json(response)
    elif text is not None:
        print(plain(text), end="", flush=True)
    for error in response["errors"]:
        note(f"{about}: {error['message']} (trace {response['envelope']['trace_id']})")
    if response["errors"]:
        return FAILED
    summary(response)
    return PARTIAL if response["status"]["code"] == "PARTIAL" else 0


def _text(response: Json, format_: Format) -> str | None:
    """Warnings go to stderr. They go here too in a format that keeps them apart from the words."""
    warnings = response["warnings"] if format_ in (Format.JSON, Format.VTT) else []
    return render(response["result"]["data"], format_, warnings) if response["result"] else None


class _Printer:
    """Prints a transcript's parts as they come, and gives what is left of the whole."""

    def __init__(self, heading: str) -> None:
        self._heading = heading
        self._parts: list[Json] = []

    def print_part(self, part: Json) -> None:
        if part["text"] or part["gaps"]:
            print(plain(self._heading + render(part, Format.TXT)), end="", flush=True)
            self._heading = ""
            self._parts.append(part)

    def rest(self, response: Json, format_: Format) -> str | None:
        if not response["result"]:
            return None
        if not self._parts:
            return f"{self._heading}{_text(response, format_)}"
        data = dict(response["result"]["data"])
        for part in self._parts:
            data["text"] = data["text"].removeprefix(part["text"]).lstrip()
            data |= {name: data[name][len(part[name]) :] for name in ("segments", "gaps")}
        return render(data, format_).lstrip()


def _remember(client: "Client", response: Json, path: Path) -> int:
    from deck.client import Result

    try:
        memory = client.remember_recording(Result("ASR_ENGINE", response), path.name)
    except (BadInput, PolicyRefusal) as error:
        note(f"{path}: not remembered: {error.message}")
        return FAILED
    if memory:
        note(f"{path}: remembered as {memory['memory_id']}")
    return 0


@app.command()
def transcribe(
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="FILE...", help="Audio or video; - is stdin.")
    ] = None,
    lang: Lang = None,
    format_: Annotated[Format, typer.Option("--format", case_sensitive=False)] = Format.TXT,
    mode: Mode = None,
    sensitivity: Sensitivity = None,
    words: Annotated[bool, typer.Option("--words", help="Time every word.")] = False,
    translate: Annotated[bool, typer.Option("--translate", help="Give English text.")] = False,
    vocabulary: Annotated[
        str | None, typer.Option(help="Names and terms to spell rightly.")
    ] = None,
    speakers: Annotated[bool, typer.Option("--speakers", help="Say who said what.")] = False,
    num_speakers: Annotated[
        int | None, typer.Option(min=1, help="How many speak, if you know. Implies --speakers.")
    ] = None,
    track: Annotated[
        int | None, typer.Option(min=1, help="Hear only this audio track, counted from 1.")
    ] = None,
    live: Annotated[
        bool, typer.Option("--live", help="Caption a pipe, or the microphone, as people speak.")
    ] = False,
    remember: Annotated[
        bool, typer.Option("--remember", help="Keep it as a memory, with its audio.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Turn speech into text."""
    if remember and (sensitivity or "").upper() == "SECRET":
        raise BadInput("SECRET content cannot be remembered", code="SECRET_NOT_REMEMBERED")
    options: Json = {
        "task": "translate" if translate else "transcribe",
        "prompt": vocabulary,
        "segment_timestamps": remember or format_ is not Format.TXT,
        "word_timestamps": words or remember,
    }
    if live:
        if speakers or num_speakers or track or remember or len(files or []) > 1:
            raise BadInput("--live takes one stream, with no --speakers, --track or --remember")
        from deck.cli.captions import caption

        start = session_start(lang, mode, sensitivity, {"asr": options})
        is_whole = caption(start, files[0] if files else None, Format.JSON if as_json else format_)
        raise typer.Exit(0 if is_whole else PARTIAL)
    if not files:
        raise typer.BadParameter("Name a file, or use --live", param_hint="FILE...")
    options |= {"speakers": speakers, "num_speakers": num_speakers, "track": track}
    terms: Terms = {"options": options, "lang": lang, "mode": mode, "sensitivity": sensitivity}
    shows_parts = sys.stdout.isatty() and format_ is Format.TXT and not as_json
    client, statuses = connect(), set()
    for path in files:
        name = path.name.encode(errors="replace").decode()
        printer = _Printer(f"==> {name} <==\n" if files[1:] and format_ is not Format.JSON else "")
        work = partial(client.transcribe, on_part=printer.print_part if shows_parts else None)
        try:
            response = _attempt(work, _source(path), **terms)
        except BadInput as error:
            if as_json:
                print_json({"errors": [{"code": error.code, "message": error.message}]})
            note(f"{path}: {error.message}")
            statuses.add(FAILED)
            continue
        statuses.add(_report(response, printer.rest(response, format_), as_json, str(path)))
        if response["result"] and response["result"]["data"]["no_speech"]:
            note(f"{path}: no speech was found")
        elif response["result"] and remember:
            statuses.add(_remember(client, response, path))
    raise typer.Exit(FAILED if FAILED in statuses else max(statuses))


@app.command()
def embed(
    texts: Annotated[list[str], typer.Argument(metavar="TEXT...")],
    mode: Mode = None,
    sensitivity: Sensitivity = None,
    option: Options = None,
    as_json: AsJson = False,
) -> None:
    """Turn each text into a vector, printed one to a line."""
    options = parse_options(option)
    response = _attempt(connect().embed, texts, options=options, mode=mode, sensitivity=sensitivity)
    vectors = response["result"]["data"]["embeddings"] if response["result"] else []
    raise typer.Exit(_report(response, "".join(f"{vector}\n" for vector in vectors), as_json))


@app.command()
def generate(
    prompt: Annotated[str, typer.Argument(metavar="PROMPT", help="What to draw.")],
    output: Annotated[
        Path | None, typer.Option(dir_okay=False, help="By default, a new file in this folder.")
    ] = None,
    size: Annotated[str, typer.Option(metavar="WIDTHxHEIGHT")] = "1024x1024",
    fit: Annotated[str, typer.Option(help="crop fills the size; inside crops nothing.")] = "crop",
    format_: Annotated[
        str | None,
        typer.Option("--format", help="png, jpeg or webp. By default, as --output says."),
    ] = None,
    count: Annotated[int, typer.Option(help="Up to 10.")] = 1,
    seed: Annotated[int | None, typer.Option(help="Random if left out.")] = None,
    mode: Mode = None,
    sensitivity: Sensitivity = None,
    as_json: AsJson = False,
) -> None:
    """Draw pictures from a description, and print their paths."""
    _check_writable(output or Path("image"))
    suffix = output.suffix.lower()[1:] if output else ""
    format_ = (format_ or suffix or "png").lower().replace("jpg", "jpeg")
    options = {"size": size, "fit": fit, "format": format_, "count": count, "seed": seed}
    terms: Terms = {"options": options, "mode": mode, "sensitivity": sensitivity}
    response = _attempt(connect().run, "IMAGE_GEN", prompt, **terms)
    images = response["result"]["data"]["images"] if response["result"] else []
    name = f"image-{response['envelope']['trace_id'][:8]}.{format_}"
    _write_images(images, output or Path(name), response["warnings"])
    for image in images:
        if image["seed"] is not None:
            note(f"{image['path']}: seed {image['seed']}")
    raise typer.Exit(_report(response, "".join(f"{each['path']}\n" for each in images), as_json))


@app.command()
def run(
    module: ModuleName,
    file: Annotated[Path, typer.Argument(help="- is stdin.")] = Path("-"),
    option: Options = None,
    lang: Lang = None,
    mode: Mode = None,
    sensitivity: Sensitivity = None,
    output: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Write the file that the module makes here.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run any module on a file, and print its result as JSON."""
    if output:
        _check_writable(output)
    options = parse_options(option)
    terms: Terms = {"options": options, "lang": lang, "mode": mode, "sensitivity": sensitivity}
    response = _attempt(connect().run, module, _source(file), **terms)
    if output and response["result"]:
        _write(response["result"]["data"], output, response["warnings"])
    raise typer.Exit(_report(response, _text(response, Format.JSON), as_json))


def _check_writable(path: Path) -> None:
    """Before the work, which may be paid for."""
    if not path.parent.is_dir():
        raise BadInput(f"--output: the folder {path.parent} does not exist")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise BadInput(f"Cannot write {path}: Permission denied")


def _write_images(images: list[Json], path: Path, warnings: Warnings) -> None:
    """Several are numbered, as in cat-1.png."""
    for number, image in enumerate(images, 1):
        own = path.with_stem(f"{path.stem}-{number}") if images[1:] else path
        _write(image, own, warnings)
        image["path"] = os.fsencode(own).decode(errors="replace")


def _write(data: Json, path: Path, warnings: Warnings = ()) -> None:
    """Moves a result's file out of it. A result that has none is written whole, as JSON."""
    if "images" in data:
        _write_images(data["images"], path, warnings)
        return
    field = next((name for name in ("file", "audio") if name in data), None)
    if field:
        content = base64.b64decode(data.pop(field))
    elif data.keys() >= {"content", "media_type"}:
        content = data.pop("content").encode()
    else:
        content, warnings = render(data, Format.JSON, warnings).encode(), ()
    try:
        path.write_bytes(content)
        _write_warnings_beside(path, warnings)
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}") from None
    if field and mimetypes.guess_type(path)[0] != mimetypes.guess_type(f"x.{data['format']}")[0]:
        note(f"{path} is in the format {data['format']}, whatever its name says")


def _write_warnings_beside(path: Path, warnings: Warnings) -> None:
    """A picture or a CSV has no place for them. Those of a file that it replaced are removed."""
    beside = path.with_name(f"{path.name}.warnings.json")
    if path.is_file() and (doubts := about_values(warnings)):
        beside.write_text(render({}, Format.JSON, doubts), encoding="utf-8")
    else:
        beside.unlink(missing_ok=True)

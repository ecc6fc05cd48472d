"""Telling a note from a mistyped file name."""

import pytest

from contract.errors import BadInput
from deck.cli.memory.arguments import paths_among


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "facturas").mkdir()
    (tmp_path / "propuesta.docx").touch()
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "typed",
    [
        *("propuesta.dcox", "propuesta", "facturs", "acta de marzo.pdf", "SCAN01.PDF", "*.ogg"),
        *("~/Mis cosas", "./notas", "recibos/", "facturas/marzo de 2026", "recibos/marzo"),
    ],
)
def test_a_name_that_is_not_there_is_refused(typed):
    with pytest.raises(BadInput, match="no file or folder"):
        paths_among([typed])


@pytest.mark.parametrize(
    "typed",
    [
        *("Hola", "Pagar las facturas", "Call at 5 p.m.", "12/03/2026", "It costs 3.50"),
        *("Write to ana@example.info", "See https://example.com/a.pdf", "Renew example.com"),
        *("Tea and/or coffee", "a.pdf is signed", "First line\nb.pdf", "Delta S.A", "long " * 999),
    ],
    ids=lambda typed: typed[:20],
)
def test_a_note_is_a_note(typed):
    assert paths_among([typed]) == []


def test_one_missing_name_stops_them_all():
    assert len(paths_among(["facturas", "propuesta.docx"])) == 2
    with pytest.raises(BadInput, match=r"Did you mean propuesta\.docx"):
        paths_among(["facturas", "propusta.docx"])

import csv
import html
import io
import re

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from contract.errors import LimitExceeded
from deck.modules.output_adapter.formats import as_csv, as_markdown, as_yaml

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
MARKED_UP = st.lists(
    st.sampled_from([*"\\`*_[]()<>|~#-+=!&.1a ", "<b>", "&lt;", "1. ", "---"]), min_size=1
).map("".join)


def test_csv_has_every_field_and_no_formula():
    rows = [{"=a": "=1+1", "b": -5}, {"b": " @x", "c": {"d": [1]}}, {"=a": 'x,"y"\nz', "b": "-1,5"}]
    assert list(csv.reader(io.StringIO(as_csv(rows, ";")), delimiter=";")) == [
        ["'=a", "b", "c"],
        ["'=1+1", "-5", ""],
        ["", "' @x", '{"d": [1]}'],
        ['x,"y"\nz', "-1,5", ""],
    ]


def test_a_sparse_table_is_refused_before_it_is_built():
    with pytest.raises(LimitExceeded):
        as_csv([{str(each): 1} for each in range(3000)], ",")


def test_yaml_keeps_texts_that_look_like_other_things():
    value = {"z": ["no", "n", "1e3", "007", "2026-01-01", "!!set", "a: b", "año\n"], "a": None}
    assert yaml.safe_load(as_yaml(value)) == value
    assert as_yaml(["n", "1e3", "año", 1.5]) == "- 'n'\n- '1e3'\n- año\n- 1.5\n"


def test_markdown():
    value = {"due_date": "2026-03-06", "tags": ["a"], "tasks": [{"x": "1\n2"}, {"y": True}]}
    assert as_markdown(value) == (
        "- **due_date**: 2026-03-06\n- **tags**:\n  - a\n\n"
        "## tasks\n\n| x | y |\n| --- | --- |\n| 1<br>2 |  |\n|  | true |\n"
    )


@settings(max_examples=150)
@given(MARKED_UP.filter(str.strip))
def test_markdown_shows_any_text_as_it_is(text):
    for value, tag in ((text, "p"), ([text], "li"), ([{"a": text}], "td")):
        (shown,) = re.findall(f"<{tag}>(.*)</{tag}>", MARKDOWN.render(as_markdown(value)))
        assert "<" not in shown
        assert html.unescape(shown) == text.strip()

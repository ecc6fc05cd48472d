"""OUTPUT_ADAPTER, through a daemon."""

import base64
import json

from tests.deck.modules.documents.samples import pdf
from tests.deck.modules.text_requests import (
    data,
)
from tests.support.deck import contract


def test_a_document_in_and_a_table_out(deck, user, pod, api):
    content = base64.b64encode(pdf([(30, 30, "Ana debe pagar hoy.")])).decode()
    payload = {"type": "document", "encoding": "base64", "content": content}
    reply = user.execute(contract("INPUT_NORMALIZER", payload))
    tasks = data(user, "TASK_EXTRACTOR", reply["result"]["data"]["text"], {"today": "2026-03-04"})
    table = data(user, "OUTPUT_ADAPTER", tasks, {"format": "csv", "field": "tasks"})["content"]
    assert table.splitlines() == [
        "task,owner,due_date,due_text,source",
        "pagar hoy,Ana,2026-03-04,hoy,Ana debe pagar hoy.",
    ]
    assert json.loads(data(user, "OUTPUT_ADAPTER", json.dumps(tasks))["content"]) == tasks
    assert not pod.calls + api.calls


def test_the_command_writes_the_table_itself(deck, tmp_path):
    options = ("--option", "format=csv", "--output", tmp_path / "t.csv")
    deck.cli("run", "OUTPUT_ADAPTER", *options, stdin='[{"quién": "Ana"}]'.encode())
    assert (tmp_path / "t.csv").read_bytes() == "quién\r\nAna\r\n".encode()

"""Each file of SQL has one Python module in front of it."""

import ast
import re
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[2]
RUNNERS = {"run", "all", "first", "one", "rows", "row", "call", "add_query"}


def test_each_file_of_queries_is_run_from_one_module():
    file_of = {
        name: file.name
        for file in (ROOT / "ledger/db/queries").glob("*.sql")
        for name in re.findall(r"^-- name: (\w+)", file.read_text(), re.MULTILINE)
    }
    users = defaultdict(set)
    for source in [*(ROOT / "deck").rglob("*.py"), *(ROOT / "ledger").rglob("*.py")]:
        for node in ast.walk(ast.parse(source.read_text())):
            if isinstance(node, ast.Call) and getattr(node.func, "attr", None) in RUNNERS:
                for name in (each.value for each in node.args if isinstance(each, ast.Constant)):
                    if name in file_of:
                        users[file_of[name]].add(str(source.relative_to(ROOT)))
    assert users
    assert {file: modules for file, modules in users.items() if len(modules) > 1} == {}

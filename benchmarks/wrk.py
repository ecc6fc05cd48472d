"""Load from `wrk`, which takes little of the cores that it shares with what it measures."""

import json
import shutil
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

# Unless texts are given, each request has one of its own, so that no cache can answer it.
SCRIPT = """
local sent, threads, texts = 0, {}, {}
statuses = {}
function setup(thread) table.insert(threads, thread) end
function init(arguments)
    model = arguments[1]
    for line in io.lines(arguments[2]) do table.insert(texts, line) end
    wrk.method = "POST"
    wrk.headers["Content-Type"] = "application/json"
end
function request()
    sent = sent + 1
    local text = #texts > 0 and texts[sent % #texts + 1]
        or '"Sentence ' .. sent .. ' of ' .. os.time() .. ' asks for its vector."'
    return wrk.format(nil, nil, nil, '{"model": "' .. model .. '", "input": ' .. text .. '}')
end
function response(status) statuses[status] = (statuses[status] or 0) + 1 end
function done(summary, latency)
    local counts, errors = {}, summary.errors
    for status, count in pairs(threads[1]:get("statuses")) do
        table.insert(counts, string.format('"%d": %d', status, count))
    end
    print(string.format('[%f, %f, %f, %d, {%s}]',
        summary.duration / 1e6, latency:percentile(50) / 1e3, latency:percentile(99) / 1e3,
        errors.connect + errors.read + errors.write + errors.timeout, table.concat(counts, ",")))
end
"""


@dataclass(frozen=True)
class Load:
    seconds: float
    median_ms: float
    p99_ms: float
    socket_errors: int
    statuses: Counter[str]

    @property
    def answered_per_s(self) -> float:
        return self.statuses["200"] / self.seconds

    @property
    def errors(self) -> int:
        return self.socket_errors + self.statuses.total() - self.statuses["200"]


def ask_for_embeddings(
    url: str, token: str, model: str, connections: int, seconds: int, texts: Iterable[str] = ()
) -> Load:
    if not shutil.which("wrk"):
        raise SystemExit("This benchmark needs wrk on the PATH.")
    with tempfile.TemporaryDirectory() as folder:
        script, inputs = Path(folder, "load.lua"), Path(folder, "texts.jsonl")
        script.write_text(SCRIPT)
        inputs.write_text("".join(f"{json.dumps(text)}\n" for text in texts))
        command = [
            *("wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "30s"),
            *("-s", script, "-H", f"Authorization: Bearer {token}"),
            *(f"{url}/v1/embeddings", "--", model, inputs),
        ]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    *figures, statuses = json.loads(output.splitlines()[-1])
    return Load(*figures, Counter(statuses))

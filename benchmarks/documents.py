"""OCR and invoice fields on scanned receipts and on PDFs, with no language model."""

import base64
import json
import re
from collections import Counter
from pathlib import Path
from statistics import fmean

from dateutil import parser

from tests.support.deck import contract, running_deck


def word_f1(found: str, truth: str, word: str) -> float:
    """Over bags of words, in lower case."""
    ours, theirs = (Counter(re.findall(word, text.lower())) for text in (found, truth))
    return 2 * (ours & theirs).total() / (ours.total() + theirs.total())


def _manifest(folder: Path) -> list[dict]:
    return [json.loads(line) for line in (folder / "manifest.jsonl").read_text().splitlines()]


def _iso(written: str) -> str:
    """The receipts are Malaysian: day first, unless the year is."""
    return str(parser.parse(written, dayfirst=not re.match(r"\d{4}", written)).date())


def run(data: Path) -> dict:
    with running_deck({"replay": False}) as deck:

        def result(module: str, path: Path) -> dict:
            encoded = base64.b64encode(path.read_bytes()).decode()
            kind = "document" if path.suffix == ".pdf" else "image"
            payload = {"type": kind, "encoding": "base64", "content": encoded}
            return deck.owner.execute(contract(module, payload))["result"]["data"]

        def values(path: Path) -> dict:
            fields = result("FIELD_EXTRACTOR", path)["fields"]
            return {name: field["value"] for name, field in fields.items()}

        receipts = _manifest(data / "receipts")
        texts = [result("OCR_CORE", data / "receipts" / each["file"])["text"] for each in receipts]
        found = [(values(data / "receipts" / each["file"]), each) for each in receipts]
        invoices = {}
        for each in _manifest(data / "pdfs"):
            if truth := each.get("fields"):
                ours = values(data / "pdfs" / each["file"])
                invoices[each["file"]] = {
                    "total": ours["total"] == truth["amount"],
                    "issuer": truth["issuer"] in (ours["issuer"] or ""),
                } | {
                    name: ours[name] == truth[name]
                    for name in ("date", "invoice_number", "currency")
                }

    def mean_f1(word: str) -> float:
        pairs = zip(texts, receipts, strict=True)
        return round(fmean(word_f1(text, each["text"], word) for text, each in pairs), 3)

    return {
        "receipts": len(receipts),
        "word_f1": mean_f1(r"\w+"),
        "word_f1_with_punctuation": mean_f1(r"\S+"),
        "total_right": fmean(
            ours["total"] == float(re.sub(r"[^\d.-]", "", truth["total"])) for ours, truth in found
        ),
        "date_right": fmean(ours["date"] == _iso(truth["date"]) for ours, truth in found),
        "invoices": invoices,
    }

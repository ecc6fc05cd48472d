"""The console over plain HTTP, and in Chromium."""

import json
import re
import shutil
from contextlib import contextmanager

import httpx
from axe_playwright_python.sync_playwright import Axe
from lxml import html
from playwright.sync_api import sync_playwright

from tests.support import audio

SENTENCE = audio.SENTENCES[2]
"""What the browser's microphone hears."""
OVERVIEW = "/console/overview"
PAGES = [
    "/",
    OVERVIEW,
    *(f"/console/{name}" for name in ("traces", "try", "talk", "batches", "invoices", "state")),
    "/console/audit",
]
HOSTILE = """</textarea></title>"'><img src=x onerror=alert(1)><script>alert(2)</script>{{7*7}}"""
# The address bar's menus are web pages, which take half a second to load for each context.
# This list replaces Playwright's, so it repeats those that reach the network or upset automation.
_UNWANTED = [
    *("WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "SpareRendererForSitePerProcess"),
    *("AimEnabled", "HttpsUpgrades", "LensOverlay", "MediaRouter", "NetworkTimeServiceQuerying"),
    *("OptimizationHints", "PreconnectToSearch", "DestroyProfileOnBrowserClose", "PaintHolding"),
    "AvoidUnnecessaryBeforeUnloadCheckSync",
]


class Session(httpx.Client):
    """A browser that has signed in with a token. Paths are under its root."""

    root = ""

    def __init__(self, url: str, token: str, **settings: object) -> None:
        super().__init__(base_url=url, trust_env=False, timeout=120, **{"verify": False} | settings)
        self._token = token

    def __enter__(self) -> "Session":
        super().__enter__()
        signed_in = self.post("/console/sign-in", data={"token": self._token})
        assert signed_in.status_code == 303, signed_in.text
        self.root = signed_in.headers["location"].removesuffix("/")
        self.csrf = re.search(r'name="csrf" value="(\w+)"', self.get("/console/talk").text)[1]
        return self

    def build_request(self, method: str, url: str, **given: object) -> httpx.Request:
        if url.startswith("/"):
            url = self.root + url.removeprefix(self.root)
        return super().build_request(method, url, **given)

    @property
    def is_signed_in(self) -> bool:
        return self.get("/console/presence").status_code == 204

    def page(self, path: str, **query: object) -> html.HtmlElement:
        reply = self.get(path, params=query or None)
        assert reply.status_code == 200, reply.text
        page = html.fromstring(reply.text)
        for link in page.xpath("//@href | //@src | //@action"):
            assert link.startswith((f"{self.root}/", "/console/static/", "#")), link
        return page

    def text(self, path: str, part: str = "main", **query: object) -> str:
        return " ".join(
            " ".join(self.page(path, **query).get_element_by_id(part).itertext()).split()
        )

    def submit(self, path: str, **fields: object) -> httpx.Response:
        return self.post(path, data={"csrf": self.csrf} | fields)

    def upload(self, name: str, content: bytes) -> dict:
        reply = self.post("/console/uploads", content=content, headers={"X-CSRF-Token": self.csrf})
        return reply.raise_for_status().json() | {"name": name}

    def run(self, module: str, *uploads: dict, **fields: object) -> dict:
        """The last line of Try it's reply."""
        reply = self.submit("/console/try", module=module, uploads=json.dumps(uploads), **fields)
        return json.loads(reply.raise_for_status().text.rstrip("\n").split("\n")[-1])


@contextmanager
def chromium(microphone=None):
    """`microphone` is a WAV file, which each page that listens hears once."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "These tests need Chromium on PATH. On Debian: apt-get install chromium"
    flags = [
        *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        f"--disable-features={','.join(_UNWANTED)}",
        *("--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"),
        *([f"--use-file-for-fake-audio-capture={microphone}%noloop"] if microphone else []),
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=flags)


def root_of(page):
    return page.locator("html").get_attribute("data-root")


def visit(page, path):
    page.goto(root_of(page) + path)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()
    page.wait_for_load_state()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).click()
    # A page shows before its scripts have run.
    page.wait_for_load_state()


def assert_accessible(page):
    """axe finds nothing serious, and Tab reaches every control that shows."""
    found = Axe().run(page).response["violations"]
    serious = [each for each in found if each["impact"] in ("serious", "critical")]
    assert not [(each["id"], node["html"]) for each in serious for node in each["nodes"]], page.url
    stops = page.evaluate(
        """() => {
            const controls = "a[href], button, input, select, textarea, summary, audio[controls]";
            window.unreached = new Set([...document.querySelectorAll(controls)].filter((each) =>
                each.checkVisibility() && !each.matches(":disabled, [type=radio]:not(:checked)")));
            unreached.delete(document.activeElement);
            addEventListener("focusin", ({ target }) => unreached.delete(target));
            return unreached.size;
        }"""
    )
    # A date or a player takes several presses.
    for _ in range(stops // 8 + 6):
        for _ in range(8):
            page.keyboard.press("Tab")
        if not (unreached := page.evaluate("[...unreached].map((each) => each.outerHTML)")):
            break
    assert not unreached, page.url

"""A report in a real browser."""

import os
import shutil

import pytest

FIREFOX = os.environ.get("PBSG_TEST_FIREFOX")
MEDIA = ("color_scheme", "reduced_motion", "forced_colors", "contrast")  # Firefox cannot fake them
USUAL_MEDIA = {"media": "screen", "color_scheme": "light"}
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]

# Turns the pages as a reader would, so that only what really reaches the screen counts.
LISTED = """() => {
  const keys = [], next = document.getElementById("next");
  for (;;) {
    keys.push(...[...document.querySelectorAll(".item")].map((item) => item.dataset.key));
    if (next.getAttribute("aria-disabled") === "true") return keys;
    const before = document.getElementById("count").textContent;
    next.click();
    if (document.getElementById("count").textContent === before) throw Error("Next does nothing");
  }
}"""

BACK = """() => new Promise((done) => {
  addEventListener("popstate", () => setTimeout(done), { once: true });
  history.back();
})"""


class Reader:
    """One tab. Any error, or request for anything but a report, fails the test."""

    def __init__(self, page, folder):
        self.page, self.folder, self.problems, self.files = page, folder, [], {}
        self.page.on("console", lambda message: self.problems.append(message.text))
        self.page.on("pageerror", lambda error: self.problems.append(error))
        self.page.on("request", self._check)

    def _check(self, request):
        if request.url.partition("#")[0] not in self.files.values():
            self.problems.append(request.url)

    def open(self, *runs, at="", width=1280):
        from promptbench_sg.report.html import render_html

        if runs not in self.files:
            path = self.folder / f"{len(self.files)}.html"
            path.write_text(render_html(runs), encoding="utf-8")
            self.files[runs] = path.as_uri()
        self.emulate(**USUAL_MEDIA)
        self.page.set_viewport_size({"width": width, "height": 800})
        self.page.goto("about:blank")
        self.page.goto(self.files[runs] + at)
        return self.page

    def back(self):
        """Go one step back in the history. Playwright's `go_back` hangs in Firefox."""
        self.page.evaluate(BACK)

    def emulate(self, **media):
        if not FIREFOX:
            self.page.emulate_media(**media)
        elif not media.items() <= USUAL_MEDIA.items():
            pytest.skip("Playwright cannot fake media in Firefox")

    def listed(self):
        return self.page.evaluate(LISTED)

    def follow_each(self, selector):
        """(text, address, the items that it opens) for every link that matches."""
        return self.page.eval_on_selector_all(
            selector,
            f"""(links) => links.map((link) => {{
              link.click();
              return [link.textContent, link.getAttribute("href"), ({LISTED})()];
            }})""",
        )


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    api = pytest.importorskip("playwright.sync_api", reason="needs playwright")
    if not (program := FIREFOX or shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with api.sync_playwright() as playwright:
        if FIREFOX:
            browser = playwright.firefox.launch(channel="moz-firefox", executable_path=program)
            page = browser.new_page(**dict.fromkeys(MEDIA, "null"))
        else:
            page = playwright.chromium.launch(executable_path=program, args=QUIET).new_page()
        yield Reader(page, tmp_path_factory.mktemp("reports"))


@pytest.fixture
def reader(tab):
    tab.problems.clear()
    yield tab
    assert not tab.problems

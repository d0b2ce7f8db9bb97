from pathlib import Path

import pytest

from support.browsers import launched
from support.pages import serving

AXE = Path(__file__).with_name("node_modules") / "axe-core/axe.min.js"

# Text that is cut off, sticks out of the page, or is printed over other text.
LAYOUT_FAULTS = """() => {
  const faults = [];
  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
  for (const table of document.querySelectorAll(".overview .scrolls, .scrolls:has(.stacks)")) {
    if (table.scrollWidth > table.clientWidth + 1) faults.push(`${table.ariaLabel} is cut off`);
  }
  for (const name of document.querySelectorAll(".label > a, .case .name")) {
    if (name.scrollWidth > name.clientWidth + 1) faults.push(`${name.textContent} is cut off`);
  }
  for (const group of [".axis span", ".pin", ".tag circle"]) {
    const boxes = [...document.querySelectorAll(group)].map((node) => node.getBoundingClientRect());
    const covers = (a, b) =>
      a.width > 0 && a.left < b.right - 6 && b.left < a.right - 6 && Math.abs(a.top - b.top) < 14;
    if (boxes.some((a, at) => boxes.slice(0, at).some((b) => covers(a, b)))) faults.push(`${group} overprints`);
  }
  return faults;
}"""


@pytest.fixture(scope="module")
def browser():
    with launched() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """Any script error, or anything that the page's own policy blocks, fails the test."""
    page = browser.new_page()
    page.faults = []
    page.on("pageerror", lambda error: page.faults.append(error))
    page.on("console", lambda message: "status of 404" in message.text or page.faults.append(message.text))
    yield page
    assert page.evaluate("window.ran") is None
    assert page.faults == []
    page.close()


@pytest.fixture
def inspect(page):
    """Looks at the open page, narrow and wide, light and dark, for faults of layout and of accessibility."""

    def look():
        page.evaluate(AXE.read_text())
        for width, scheme in ((390, "dark"), (1024, None), (1280, "light"), (1920, None)):
            page.set_viewport_size({"width": width, "height": 900})
            page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
            assert page.evaluate(LAYOUT_FAULTS) == [], width
            if scheme:
                page.evaluate("scheme => { document.documentElement.style.colorScheme = scheme }", scheme)
                violations = page.evaluate("axe.run({ preload: false }).then((found) => found.violations)")
                assert [(each["id"], each["nodes"][0]["html"]) for each in violations] == [], width

    return look


@pytest.fixture
def dashboard(project, monkeypatch):
    """The address of `evalgate serve`, in the folder that `store` adds runs to."""
    monkeypatch.chdir(project.path)
    with serving(project) as address:
        yield address

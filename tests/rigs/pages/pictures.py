"""Takes the pictures in the docs, or others of the same pages to look at.

make pictures
python tests/rigs/pages/pictures.py FOLDER --width 390 1920 --scheme light dark
"""

import argparse
import sys
from contextlib import chdir
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import cmarkgfm
from cmarkgfm.cmark import Options

sys.path.append(str(Path(__file__).parents[2]))

from support.browsers import launched
from support.example import copy_example, make_generous
from support.pages import serving
from support.past_runs import busy_history
from support.project import Project

# A made-up agent: each variant knows the questions up to some difficulty, at some price.
VARIANTS_AGENT = """
    def answer(prompt, params):
        knows = int(prompt) * 37 % 100 < params["knows"]
        usage = {"input_tokens": params["tokens"], "output_tokens": 80}
        return {"output": prompt if knows else "no idea", "usage": usage, "cost_usd": params["price"]}
"""
VARIANTS = {
    "today": {"params": {"knows": 90, "tokens": 2400, "price": 0.012}},
    "small model": {"params": {"knows": 91, "tokens": 2500, "price": 0.0024}},
    "short prompt": {"params": {"knows": 86, "tokens": 900, "price": 0.0051}},
    "no tools": {"params": {"knows": 78, "tokens": 400, "price": 0.0009}},
}


COMMENT_STYLE = """
    body { margin: 8px; width: 860px; padding: 0 16px 8px; border: 1px solid #d1d9e0;
           border-radius: 6px; font: 14px/1.5 Inter, sans-serif; color: #1f2328; }
    h2 { border-bottom: 1px solid #d1d9e0; }
    code { font: 12px/1.45 monospace; background: #eff1f3; padding: 2px 4px; border-radius: 6px; }
    pre { background: #f6f8fa; padding: 12px; border-radius: 6px; margin: 8px 0; }
    pre code { background: none; padding: 0; }
"""
COLOUR_THE_DIFF = """code => code.replaceChildren(...code.textContent.split(/^/m).map((text) => {
    const line = Object.assign(document.createElement("div"), { textContent: text });
    line.style.background = { "+": "#dafbe1", "-": "#ffebe9" }[text[0]] ?? "";
    return line;
}))"""


def blocked_run(project):
    copy_example(project).commit()
    baseline = project.run("--base").folder
    project.git("switch", "--create", "generous-refunds")
    make_generous(project)
    project.commit()
    return project.run("--baseline", baseline).folder


def photograph_comment(browser, summary, path):
    """The comment, by GitHub's Markdown library and in something like its style."""
    page = browser.new_page(device_scale_factor=1.5)
    comment = cmarkgfm.github_flavored_markdown_to_html(summary.read_text(), Options.CMARK_OPT_UNSAFE)
    page.set_content(f"<!doctype html><style>{COMMENT_STYLE}</style>{comment}")
    for diff in page.locator("pre[lang=diff] code").all():
        diff.evaluate(COLOUR_THE_DIFF)
    page.locator("body").screenshot(path=path)
    page.close()


def comparison(project):
    cases = [{"name": f"question_{n}", "run": {"prompt": str(n)}, "expect": {"contains": str(n)}} for n in range(100)]
    project.suite(cases, VARIANTS_AGENT, name="support", variants=VARIANTS)
    return (project.run(command="compare").folder / "comparison.html").as_uri()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--width", type=int, nargs="+", default=[1280])
    parser.add_argument("--scheme", nargs="+", default=["light"])
    asked = parser.parse_args()
    looks = list(product(asked.width, asked.scheme))
    with TemporaryDirectory() as scratch, launched() as browser:
        report, compared, history = (Project(Path(scratch, name)) for name in ("report", "compare", "history"))
        with chdir(history.path):
            busy_history(36)
        blocked = blocked_run(report)
        photograph_comment(browser, blocked / "summary.md", asked.folder / "comment.png")
        with serving(history) as dashboard:
            pages = {
                "report": (blocked / "report.html").as_uri(),
                "compare": comparison(compared),
                "dashboard": dashboard,
            }
            for (name, address), (width, scheme) in product(pages.items(), looks):
                page = browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme)
                page.goto(address)
                suffix = f"-{width}-{scheme}" if len(looks) > 1 else ""
                if name == "dashboard" and not suffix:  # the docs leave out the long table of runs
                    page.locator("main > :last-child").evaluate("table => table.remove()")
                page.screenshot(path=asked.folder / f"{name}{suffix}.png", full_page=True)
                page.close()


if __name__ == "__main__":
    main()

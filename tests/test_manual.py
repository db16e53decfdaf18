"""The examples of the manual run, page by page, and its tables follow from stored results."""

import re
import shlex
from pathlib import Path

import pytest

from benchmarks import tables

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh|toml|csv)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def _name(page):
    return page.name


def _has_examples(page):
    return re.search("```(python|sh)", page.read_text("utf-8"))


@pytest.mark.parametrize("page", list(filter(_has_examples, PAGES)), ids=_name)
def test_commands_and_code(page, cli):
    text, names = page.read_text("utf-8"), {"__name__": "example"}
    for block in BLOCK.finditer(text):
        language, code = block.groups()
        steps = 30 if "solve" in code else 300
        code = re.sub(r"time([ =])60", rf"steps\g<1>{steps}", code)  # no test reads the clock
        if language == "python":
            exec(code, names)
        elif language == "sh":
            for line in code.splitlines():
                finished = cli(*shlex.split(line, comments=True)[1:])
                assert finished.status == 0, finished.err
        else:
            file = re.findall(rf"`(\w+\.{language})`", text[: block.start()])[-1]
            Path(file).write_text(code, "utf-8")


@pytest.mark.parametrize("page", PAGES, ids=_name)
def test_tables_are_current(page):
    text = page.read_text("utf-8")
    assert tables.filled(text) == text, "run python -m benchmarks.tables"


@pytest.mark.parametrize("page", PAGES, ids=_name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]

"""The Python blocks of each page are one program, which type-checks and runs.

A line that ends in `# error: [code]` must get that error from mypy, and is not run. A block that
starts with `# name.py` is a module beside the program, and a `[tool.shapely-ad]` block is in force.
"""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from shapely_ad._shapes.rules import RULES
from tests.checker.harness import errors, run_warm

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_BLOCK = re.compile(r"^```python\n(?!# \w+\.py$)(.*?)^```", re.M | re.S)
_MODULE = re.compile(r"^```python\n# (\w+\.py)\n(.*?)^```", re.M | re.S)
_SETTINGS = re.compile(r"^```toml\n(\[tool\.shapely-ad\].*?)^```", re.M | re.S)
_MARK = re.compile(r"# error: \[([\w-]+)\]")


def program(page):
    """The page's code, each line where the page has it."""
    text, lines = page.read_text(encoding="utf-8"), []
    for block in _BLOCK.finditer(text):
        lines += [""] * (text.count("\n", 0, block.start(1)) - len(lines))
        lines += block[1].splitlines()
    return lines


def write_other_files(page, folder):
    text = page.read_text(encoding="utf-8")
    settings = [("pyproject.toml", block) for block in _SETTINGS.findall(text)]
    for name, content in _MODULE.findall(text) + settings:
        (folder / name).write_text(content, encoding="utf-8")


# The code of that page needs PyTorch and JAX, and is tested beside them.
WITH_CODE = [page for page in PAGES if program(page) and page.name != "engines.md"]


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs")
    for page in WITH_CODE:
        (folder / f"page_{page.stem}.py").write_text("\n".join(program(page)), encoding="utf-8")
        write_other_files(page, folder)
    return errors(run_warm(folder, "."))


@pytest.mark.parametrize("page", WITH_CODE, ids=lambda page: page.name)
def test_code_type_checks(page, reported):
    modules = dict(_MODULE.findall(page.read_text(encoding="utf-8")))
    found = [message for message in reported if message.file in (f"page_{page.stem}.py", *modules)]
    marks = enumerate(map(_MARK.search, program(page)), 1)
    expected = [(line, mark[1]) for line, mark in marks if mark]
    assert sorted((message.line, message.code) for message in found) == expected, found


@pytest.mark.parametrize("page", WITH_CODE, ids=lambda page: page.name)
def test_code_runs(page, tmp_path):
    lines = (re.sub(r"\S.*", "pass", x) if _MARK.search(x) else x for x in program(page))
    (tmp_path / "page.py").write_text("\n".join(lines), encoding="utf-8")
    write_other_files(page, tmp_path)
    command = [sys.executable, "-W", "error", "page.py"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(encoding="utf-8"), flags=re.S)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_heading(page):
    def anchors(path):
        headings = re.findall(r"^#+ (.+)", path.read_text(encoding="utf-8"), re.M)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    links = re.findall(r"\]\(([\w./]*)#([^)]+)\)", page.read_text(encoding="utf-8"))
    assert [link for link in links if link[1] not in anchors(page.parent / (link[0] or page))] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_reference_has_every_op():
    pages = (ROOT / "docs" / name for name in ("ops.md", "sparse.md"))
    spans = re.findall(r"`(.+?)`", "".join(page.read_text(encoding="utf-8") for page in pages))
    words = set(re.findall(r"\w+", " ".join(spans)))
    names = {op.removesuffix(".__call__").rpartition(".")[2] for op in RULES}
    assert {name for name in names if not name.startswith("__")} - words == set()

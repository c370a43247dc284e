"""The manual's examples are run, its generated pages are current, and its links lead somewhere."""

import os
import re
import runpy
import shutil
import subprocess
import sys

import pytest
from helpers import ROOT, oracle, program

import convcalc

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?:<!-- needs: (.*?) -->\n)?```(\w*)\n(.*?)```", re.DOTALL)


def blocks(page):
    return BLOCK.findall(page.read_text(encoding="utf-8"))


def assert_shown(expected, output):
    lines = iter(line.rstrip() for line in output.splitlines())
    for line in expected.splitlines():
        if line.strip() not in ("", "..."):
            assert line.rstrip() in lines, f"{line!r} is not in:\n{output}"


@pytest.fixture
def shell(tmp_path):
    """Runs a line in a scratch folder, where `convcalc` and `python` are this checkout's."""
    tools = tmp_path / ".tools"
    tools.mkdir()
    for name, arguments in (("convcalc", "-m convcalc"), ("python", "")):
        (tools / name).write_text(f'#!/bin/sh\nexec "{sys.executable}" {arguments} "$@"\n')
        (tools / name).chmod(0o755)
    env = os.environ | {"PATH": f"{tools}:{os.environ['PATH']}", "PYTHONPATH": str(ROOT)}
    env |= {"COLUMNS": "80", "NO_COLOR": "1", "PYTHONIOENCODING": "utf-8"}
    options = {"cwd": tmp_path, "env": env, "encoding": "utf-8", "stderr": subprocess.STDOUT}
    return lambda *words: subprocess.run(words, stdout=subprocess.PIPE, **options)


def run_block(language, body, shell, folder):
    if saved := re.match(r"# (\S+\.(?:yaml|py))\n", body):
        (folder / saved[1]).write_text(body, encoding="utf-8")
    if language == "yaml" and re.search("^layers:", body, re.MULTILINE) and not saved:
        assert convcalc.loads(body).layers
    elif language == "python":
        result = shell(sys.executable, "-c", body)
        assert result.returncode == 0, result.stdout
    elif language == "console":
        for line, expected in re.findall(
            r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", body, re.MULTILINE
        ):
            # zsh refuses a pattern that matches no file, which bash lets through.
            has_pattern = re.search(r"[*?\[(^]", line) and shutil.which("zsh")
            result = shell("zsh" if has_pattern else "bash", "-c", line)
            assert result.returncode == 0 or expected.strip(), result.stdout
            assert_shown(expected, result.stdout)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, shell, tmp_path):
    program("bash")
    missing = None
    for needs, language, body in blocks(page):
        try:
            for module in needs.replace(",", " ").split():
                oracle(module)
        except pytest.skip.Exception as skip:
            missing = skip
        else:
            run_block(language, body, shell, tmp_path)
    if missing:
        raise missing


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall("^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_generated_pages_are_current():
    for name, page in runpy.run_path(str(ROOT / "docs" / "generate.py"))["PAGES"].items():
        assert (ROOT / "docs" / name).read_text("utf-8") == page(), "run docs/generate.py"


def test_the_workflow_passes_actionlint():
    (workflow,) = (body for _, _, body in blocks(ROOT / "docs" / "ci.md") if "runs-on" in body)
    result = subprocess.run(
        [program("actionlint"), "-"], input=workflow, text=True, capture_output=True
    )
    assert (result.returncode, result.stdout) == (0, "")

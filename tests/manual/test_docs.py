"""Each page's Python and commands, run in order as a reader would."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from city_files import write_config, write_crossroads

from fastcritic.cli import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page):
    return re.findall(r"```(\w+)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def is_runnable(language, text):
    """Other shell blocks install, benchmark or start servers."""
    return language == "python" or all(line.startswith("fastcritic ") for line in text.splitlines())


WITH_EXAMPLES = [page for page in PAGES if any(is_runnable(*block) for block in blocks(page))]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_a_pages_examples_run(page, trained):
    Path("examples").symlink_to(ROOT / "examples")
    shutil.copy(trained.path, "run.h5")
    write_crossroads()
    write_config()
    for language, text in blocks(page):
        if name := re.match(r"# (\w+\.toml)\n", text):
            Path(name[1]).write_text(text)
        elif language == "python":
            exec(text, {})
        elif is_runnable(language, text):
            for line in text.splitlines():
                main(shlex.split(line, comments=True)[1:])
                for written in re.findall(r"--out (\S+)", line):
                    assert Path(written).exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists()
        if heading:
            titles = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]

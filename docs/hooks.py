"""The pages link to the examples in the repository, so the site carries a copy of those."""

from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]


def on_files(files: Files, config: Any) -> None:
    for path in filter(Path.is_file, (ROOT / "examples").iterdir()):
        files.append(File.generated(config, f"examples/{path.name}", abs_src_path=str(path)))


def on_page_markdown(markdown: str, **context: Any) -> str:
    return markdown.replace("../examples/", "examples/")

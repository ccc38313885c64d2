"""The whole loop with its logging, and the time to a first result."""

import tempfile
from pathlib import Path
from typing import Any, ClassVar

import fastcritic

ONE_EPISODE = """
import tempfile, fastcritic
with tempfile.TemporaryDirectory() as folder:
    fastcritic.train("mountain-car", episodes=1, out=folder + "/run.h5").close()
"""


class Training:
    params: ClassVar = [["none", "all"], [1, 2]]
    param_names: ClassVar = ["record", "seeds"]

    def setup(self, record: str, seeds: int) -> None:
        self.folder = tempfile.TemporaryDirectory()
        self.train(episodes=1)

    def teardown(self, record: str, seeds: int) -> None:
        self.folder.cleanup()

    def train(self, **options: Any) -> None:
        out = Path(self.folder.name, "run.h5")
        fastcritic.train("mountain-car", out=out, force=True, **options).close()

    def time_20000_episodes(self, record: str, seeds: int) -> None:
        self.train(episodes=20_000, record=record, seeds=seeds)

    def peakmem_20000_episodes(self, record: str, seeds: int) -> None:
        self.train(episodes=20_000, record=record, seeds=seeds)


class Start:
    timeout = 300
    repeat = 3

    def setup(self) -> None:
        exec(ONE_EPISODE)  # Fills the disk cache.

    def timeraw_help(self) -> str:
        # asv reads the time from standard output.
        return """
        import contextlib, io
        from fastcritic.cli import main
        with contextlib.redirect_stdout(io.StringIO()):
            main(["--help"])
        """

    def timeraw_cached_episode(self) -> str:
        return ONE_EPISODE

    def timeraw_first_ever_episode(self) -> tuple[str, str]:
        empty_cache = """
        import os, tempfile
        cache = tempfile.TemporaryDirectory()
        os.environ["NUMBA_CACHE_DIR"] = cache.name
        """
        return ONE_EPISODE, empty_cache

"""The whole loop with its logging, and the time to a first result."""

import math
import tempfile
from pathlib import Path
from typing import Any, ClassVar

import fastcritic
from fastcritic.core.rollout import Rollout
from fastcritic.runs.seed_job import SeedTrainer
from fastcritic.storage.checkpoints import Position

ONE_EPISODE = """
import tempfile, fastcritic
with tempfile.TemporaryDirectory() as folder:
    fastcritic.train("mountain-car", episodes=1, out=folder + "/run.h5").close()
"""


class _Trains:
    timeout = 600

    def setup(self, *params: Any) -> None:
        self.folder = tempfile.TemporaryDirectory()
        self.train(episodes=1)

    def teardown(self, *params: Any) -> None:
        self.folder.cleanup()

    def train(self, sim: Any = "mountain-car", **options: Any) -> None:
        out = Path(self.folder.name, "run.h5")
        fastcritic.train(sim, out=out, force=True, **options).close()


class Recording(_Trains):
    params: ClassVar = ["none", "every:100", "all"]
    param_names: ClassVar = ["record"]

    def time_20000_episodes(self, record: str) -> None:
        self.train(episodes=20_000, record=record)

    def peakmem_20000_episodes(self, record: str) -> None:
        self.train(episodes=20_000, record=record)


class OneSeed:
    """The work of `Recording` in this thread and without a file, for `asv profile`."""

    params: ClassVar = ["none", "all"]
    param_names: ClassVar = ["record"]

    def setup(self, record: str) -> None:
        with tempfile.TemporaryDirectory() as folder:
            options = {"episodes": 1, "record": record, "out": Path(folder, "run.h5")}
            with fastcritic.train("mountain-car", **options) as run:
                self.plan = run.plan.lasting(20_000)
        self.template = Rollout(self.plan.sim, self.plan.learner)

    def time_20000_episodes(self, record: str) -> None:
        for _ in SeedTrainer(self.plan, 0, Position(), self.template, lambda entry: None).train():
            pass


class Seeds(_Trains):
    params: ClassVar = [1, 100, 10_000]
    param_names: ClassVar = ["seeds"]
    repeat = 1

    def time_100000_episodes_in_all(self, seeds: int) -> None:
        self.train(episodes=100_000 // seeds, seeds=seeds, final_episodes=1)


class Junctions(_Trains):
    params: ClassVar = [1, 100, 10_000]
    param_names: ClassVar = ["junctions"]
    repeat = 1

    def setup(self, junctions: int) -> None:
        super().setup()
        self.train("grid", episodes=1)
        side = math.isqrt(junctions)
        self.grid = fastcritic.Grid(rows=side, columns=side, duration=600)

    def time_1200000_decisions(self, junctions: int) -> None:
        self.train(self.grid, episodes=10_000 // junctions, final_episodes=1)


class LongRun:
    """Ten million episodes, cut to two steps each so that making them is quick."""

    timeout = 600

    def setup_cache(self) -> str:
        options = {"episodes": 10**7, "settings": {"sim.max_steps": 2}, "out": "long.h5"}
        with fastcritic.train("mountain-car", **options) as run:
            return str(run.path.resolve())

    def time_report(self, path: str) -> None:
        str(fastcritic.load(path))

    def time_plot(self, path: str) -> None:
        fastcritic.plot(path, "long.png", force=True)

    def peakmem_plot(self, path: str) -> None:
        self.time_plot(path)


class Start:
    timeout = 300
    repeat = 3

    def setup(self) -> None:
        exec(ONE_EPISODE)  # Fills the disk cache.

    def timeraw_import_kernels(self) -> str:
        return "import fastcritic.kernels"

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

"""Run every benchmark and experiment once, at its smallest, so that none rots. Nothing is timed."""

import contextlib
import importlib
import inspect
import os
import pkgutil
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import benchmarks

EXPERIMENTS = Path(__file__).parent / "experiments"
MEASURES = "time_", "timeraw_", "track_", "peakmem_"
LEFT_OUT = {
    "installs.py": "it installs the last commit, twice",
    "sb3_ppo.py": "it needs Stable-Baselines3",
}


def combinations(kind: type) -> Iterator[tuple[Any, ...]]:
    """Yield the first parameters, and then each other name in turn. Larger numbers are skipped."""
    axes = getattr(kind, "params", [])
    axes = axes if not axes or isinstance(axes[0], list) else [axes]
    first = tuple(axis[0] for axis in axes)
    yield first
    for n, axis in enumerate(axes):
        yield from ((*first[:n], v, *first[n + 1 :]) for v in axis[1:] if isinstance(v, str))


def run_class(kind: type) -> None:
    cached = [kind().setup_cache()] if hasattr(kind, "setup_cache") else []
    for parameters in combinations(kind):
        benchmark, arguments = kind(), (*cached, *parameters)
        getattr(benchmark, "setup", lambda *_: None)(*arguments)
        for name in filter(lambda name: name.startswith(MEASURES), dir(kind)):
            result = getattr(benchmark, name)(*arguments)
            if name.startswith("timeraw_"):
                parts = [result] if isinstance(result, str) else reversed(result)
                code = "\n".join(map(textwrap.dedent, parts))
                subprocess.run([sys.executable, "-c", code], check=True)
        getattr(benchmark, "teardown", lambda *_: None)(*arguments)


def run_benchmarks() -> None:
    for found in pkgutil.iter_modules(benchmarks.__path__, "benchmarks."):
        for name, kind in inspect.getmembers(importlib.import_module(found.name), inspect.isclass):
            if any(member.startswith(MEASURES) for member in dir(kind)):
                print(f"{found.name}.{name}", flush=True)
                run_class(kind)


def run_experiments() -> None:
    for script in sorted(EXPERIMENTS.glob("*.py")):
        why = LEFT_OUT.get(script.name)
        needs_data = "FASTCRITIC_TRAFFIC_DATA" in script.read_text("utf-8")
        if needs_data and not Path(os.environ.get("FASTCRITIC_TRAFFIC_DATA", os.devnull)).is_dir():
            why = "FASTCRITIC_TRAFFIC_DATA names no folder"
        print(f"SKIPPED {script.name}: {why}" if why else script.name, flush=True)
        if not why:
            command = sys.executable, script, "--tiny"
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    parts = {"benchmarks": run_benchmarks, "experiments": run_experiments}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for part in sys.argv[1:] or parts:
            parts[part]()

"""fastcritic beside C and its peers in one run. Needs Linux and a C compiler.

The peers' requirements conflict, so each group gets its own environment under `.venv-peers`.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

from fastcritic import FuzzyActorCritic
from fastcritic.core.reports import text_table

PEERS = Path(__file__).parents[1] / "peers"
ENVIRONMENTS = Path(__file__).parents[2] / ".venv-peers"
REQUIREMENTS = {
    "jax": ["gymnasium", "gymnax==0.0.9", "rejax==0.1.3"],
    "mushroom": ["gymnasium", "mushroom-rl==1.10.2"],
    "sumo": ["libsumo", "eclipse-sumo"],
}
PEER_SCRIPTS = {
    "rejax PPO": ("jax", "rejax_ppo.py"),
    "mushroom-rl SARSA(λ)": ("mushroom", "mushroom_sarsa.py"),
    "gymnax, batch 1,024, no learning": ("jax", "gymnax_steps.py"),
    "Gymnasium, no learning": ("jax", "gymnasium_steps.py"),
}
# Wider or narrower rules give other numbers of them that still span the task.
RULE_SCALES = [2.8, 2.0, 1.7, 1.414, 1.0, 0.5]
LENGTHS = "cover_width", "min_width", "merge_distance"
ROUNDS = 3
# Centres, widths and error statistics go on learning throughout, as they do in the C.
EPISODES = "--episodes", 50_000, "--set=shape_end=0.01", "--set=strained_coverage=0.5"
CORES = sorted(os.sched_getaffinity(0))[:2]


def start(command: list[object], cores: list[int]) -> subprocess.Popen[str]:
    pinned = ["taskset", "--cpu-list", ",".join(map(str, cores)), *map(str, command)]
    return subprocess.Popen(pinned, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def finish(process: subprocess.Popen[str]) -> str:
    output, errors = process.communicate()
    if process.returncode:
        sys.exit(f"{process.args} failed:\n{errors}")
    return output


def numbers(command: list[object]) -> list[float]:
    """Run a command on one core, and read the numbers on its last line."""
    return [float(word) for word in finish(start(command, CORES[:1])).splitlines()[-1].split()]


def fastcritic(folder: Path, *options: object, sim: str = "mountain-car") -> list[object]:
    out = folder / f"{time.perf_counter_ns()}.h5"
    return [sys.executable, "-m", "fastcritic", "train", sim, "--json", "--out", out, *options]


def speed(process: subprocess.Popen[str]) -> tuple[float, dict]:
    report = json.loads(finish(process))
    return report["steps"] / report["seconds"], report["runs"][0]


def environment(name: str) -> Path:
    python, done = ENVIRONMENTS / name / "bin" / "python", ENVIRONMENTS / name / "installed"
    if not done.exists():
        venv.create(ENVIRONMENTS / name, with_pip=True, symlinks=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *REQUIREMENTS[name]], check=True)
        done.touch()
    return python


def against_c(folder: Path, yardstick: Path) -> str:
    rows, defaults = [], FuzzyActorCritic()
    for scale in RULE_SCALES:
        changes = [f"--set={name}={getattr(defaults, name) * scale}" for name in LENGTHS]
        changes += [f"--set=max_rules={round(defaults.max_rules / scale**2)}"]
        rounds = []
        for _ in range(ROUNDS):
            ours, run = speed(start(fastcritic(folder, *EPISODES, *changes), CORES[:1]))
            (theirs,) = numbers([yardstick, run["rules"]])
            rounds.append((ours / 1e6, theirs / 1e6, ours / theirs))
        label = f"{run['rules']}{' (defaults)' if scale == 1 else ''}"
        rows.append([label, *map(statistics.median, zip(*rounds, strict=True))])
    return text_table(["rules", "fastcritic, M steps/s", "C, M steps/s", "ratio"], rows)


def against_peers(folder: Path) -> str:
    ours, run = speed(start(fastcritic(folder, *EPISODES), CORES[:1]))
    rows = [["fastcritic", f"{ours:,.0f}", 1, run["eval_return"]]]
    for name, (group, script) in PEER_SCRIPTS.items():
        theirs, *result = numbers([environment(group), PEERS / script])
        rows.append([name, f"{theirs:,.0f}", ours / theirs, result[0] if result else None])
    return text_table(["one core", "steps/s", "fastcritic's multiple", "final return"], rows)


def on_two_cores(folder: Path, yardstick: Path) -> str:
    main_job = "--episodes", 500_000
    started = time.perf_counter()
    threads, _ = speed(start(fastcritic(folder, *main_job, "--seeds", 2), CORES))
    seconds = time.perf_counter() - started
    pair = [
        start(fastcritic(folder, *main_job, "--seed", n), [core]) for n, core in enumerate(CORES)
    ]
    processes = sum(speed(process)[0] for process in pair)
    c_speed = sum(float(finish(p)) for p in [start([yardstick, 256], [core]) for core in CORES])
    rows = [
        ["500,000 episodes of 2 seeds, whole command, s", seconds],
        ["C for 110 million steps at 256 rules, s", 110e6 / c_speed],
        ["two threads, M steps/s", threads / 1e6],
        ["two processes, M steps/s", processes / 1e6],
    ]
    return text_table(["two cores", "figure"], rows)


def against_sumo(folder: Path) -> str:
    evaluate = [sys.executable, "-m", "fastcritic", "evaluate", "intersection", "--json"]
    commands = {
        name: [*evaluate, "--controller", name, "--episodes", 1000]
        for name in ("max-pressure", "fixed-time")
    }
    commands["hladp, learning"] = fastcritic(folder, "--force", sim="intersection")
    theirs, vehicles = numbers([environment("sumo"), PEERS / "libsumo_meso.py"])
    rows = [["libsumo, mesoscopic", f"{theirs:,.0f}", 1, vehicles]]
    for name, command in commands.items():
        reports = [json.loads(finish(start(command, CORES[:1]))) for _ in range(ROUNDS)]
        ours = statistics.median(r["simulated_seconds"] / r["seconds"] for r in reports)
        rows.append([name, f"{ours:,.0f}", ours / theirs, round(reports[0]["runs"][0]["vehicles"])])
    return text_table(["one core", "simulated s/s", "multiple", "vehicles an episode"], rows)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yardstick = folder / "fuzzy_step"
        flags = "-O3", "-march=native", "-ffast-math"
        subprocess.run(["cc", *flags, PEERS / "fuzzy_step.c", "-o", yardstick, "-lm"], check=True)
        finish(start(fastcritic(folder, "--episodes", 1), CORES))  # Fills the disk cache.
        studies = {
            "c": lambda: against_c(folder, yardstick),
            "peers": lambda: against_peers(folder),
            "cores": lambda: on_two_cores(folder, yardstick),
            "sumo": lambda: against_sumo(folder),
        }
        for study in sys.argv[1:] or studies:
            print(studies[study](), end="\n\n", flush=True)


if __name__ == "__main__":
    main()

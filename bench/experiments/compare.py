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

from sizes import run_parts, sized

from fastcritic import FuzzyActorCritic
from fastcritic.core.reports import text_table

PEERS = Path(__file__).parents[1] / "peers"
ENVIRONMENTS = Path(__file__).parents[2] / ".venv-peers"
REQUIREMENTS = {
    "jax": ["gymnasium", "gymnax==0.0.9", "rejax==0.1.3"],
    "mushroom": ["gymnasium", "mushroom-rl==1.10.2"],
    "torch": ["torch==2.13.0", "stable-baselines3"],
}
PEER_SCRIPTS = {
    "rejax PPO": ("jax", "rejax_ppo.py"),
    "mushroom-rl SARSA(λ)": ("mushroom", "mushroom_sarsa.py"),
    "gymnax, batch 1,024, no learning": ("jax", "gymnax_steps.py"),
    "Gymnasium, no learning": ("jax", "gymnasium_steps.py"),
}
# Wider or narrower rules span the task with these many. The C is slower between multiples of 16.
RULE_SCALES = sized({32: 2.7, 64: 1.85, 128: 1.3, 240: 0.96, 832: 0.48}, {32: 2.7})
LENGTHS = "cover_width", "min_width", "merge_distance"
ROUNDS = sized(3, 1)
# Centres, widths and error statistics go on learning throughout, as they do in the C.
EPISODES = "--episodes", sized(50_000, 50), "--set=shape_end=0.01", "--set=strained_coverage=0.5"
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
    every_step = ["--set=shape_interval=1"] + [
        f"--set={name}={getattr(defaults, name) / defaults.shape_interval}"
        for name in ("centre_rate", "width_rate")
    ]
    for rules, scale in RULE_SCALES.items():
        changes = [f"--set={name}={getattr(defaults, name) * scale}" for name in LENGTHS]
        command = *EPISODES, *changes, f"--set=max_rules={rules}"
        rounds = []
        for _ in range(ROUNDS):
            usual, run = speed(start(fastcritic(folder, *command), CORES[:1]))
            equal, _ = speed(start(fastcritic(folder, *command, *every_step), CORES[:1]))
            (theirs,) = numbers([yardstick, rules])
            rounds.append((theirs / 1e6, equal / 1e6, equal / theirs, usual / 1e6, usual / theirs))
        rows.append([rules, run["rules"], *map(statistics.median, zip(*rounds, strict=True))])
    header = "C, M steps/s", "shapes on every step", "ratio", "on every fourth", "ratio"
    return text_table(["rules", "reached", *header], rows)


def against_peers(folder: Path) -> str:
    ours, run = speed(start(fastcritic(folder, *EPISODES), CORES[:1]))
    rows = [["fastcritic", f"{ours:,.0f}", 1, run["eval_return"]]]
    for name, (group, script) in sized(PEER_SCRIPTS, {}).items():
        theirs, *result = numbers([environment(group), PEERS / script])
        rows.append([name, f"{theirs:,.0f}", ours / theirs, result[0] if result else None])
    return text_table(["one core", "steps/s", "fastcritic's multiple", "final return"], rows)


def on_two_cores(folder: Path, yardstick: Path) -> str:
    main_job = "--episodes", sized(500_000, 50)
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
        name: [*evaluate, "--controller", name, "--episodes", sized(1000, 1)]
        for name in ("max-pressure", "fixed-time")
    }
    commands["hladp, learning"] = fastcritic(folder, "--force", sim="intersection")
    theirs, vehicles = numbers([sys.executable, PEERS / "libsumo_meso.py"])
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
        run_parts(studies)


if __name__ == "__main__":
    main()

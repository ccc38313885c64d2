"""Kill runs at random moments, and fill their disk. Each must resume to the unbroken run's bits.

    python bench/experiments/crashes.py [long|many|recorded|traffic|disk|stops]...

Each of the four workloads takes 25 kills. Only `stops` is a timing, and needs a quiet machine.
Linux only. The full disk is a small tmpfs in a mount namespace of this script's own.
"""

import hashlib
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np
from sizes import WORDS, sized

import fastcritic
from fastcritic.storage.journal import journal_path

COMMAND = sys.executable, "-m", "fastcritic"
WORKLOADS = {
    "long": ("mountain-car", "--seeds=3", "--episodes=100000"),
    "many": ("mountain-car", "--seeds=1500", "--episodes=100"),
    "recorded": ("mountain-car", "--seeds=2", "--episodes=80000", "--record=all"),
    "traffic": ("intersection", "--seeds=3", "--episodes=1500"),
}
KILLS = sized(25, 1)
DISK_BYTES = 2**28


def digest(path: Path) -> str:
    """Return a digest of every dataset in a run file."""
    total = hashlib.sha256()

    def add(name: str, item: h5py.HLObject) -> None:
        if isinstance(item, h5py.Dataset):
            total.update(f"{name} {item.shape}".encode())
            values = np.ascontiguousarray(item)
            # Text comes as objects, whose bytes are addresses.
            total.update(values.astype(bytes) if values.dtype == object else values.data)

    with h5py.File(path) as file:
        file.visititems(add)
    return total.hexdigest()


def start(workload: tuple[str, ...], out: Path) -> subprocess.Popen:
    """Train, or resume if there is a journal, and return once the writer is at work."""
    arguments = (
        ("resume", out) if journal_path(out).exists() else ("train", *workload, "--out", out)
    )
    process = subprocess.Popen(
        [*COMMAND, *arguments],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while process.poll() is None and not has_open(process, journal_path(out)):
        time.sleep(0.01)
    return process


def has_open(process: subprocess.Popen, path: Path) -> bool:
    try:
        return path.resolve() in map(Path.readlink, Path(f"/proc/{process.pid}/fd").iterdir())
    except OSError:  # It closed a file just now.
        return False


def committed(out: Path) -> np.ndarray:
    with fastcritic.load(out) as run:
        return run.finished


def unbroken(workload: tuple[str, ...], out: Path) -> tuple[str, float]:
    """Return the digest of a run that nothing stops, and its seconds."""
    subprocess.run([*COMMAND, "train", *workload, "--out", out], check=True, capture_output=True)
    with fastcritic.load(out) as run:
        result = digest(out), run.seconds
    out.unlink()
    return result


def require(condition: bool, fault: str) -> None:
    if not condition:
        sys.exit(f"FAILED: {fault}")


def kill_repeatedly(workload: tuple[str, ...], out: Path, kills: int, dice: random.Random) -> int:
    """Kill runs, and their resumptions, this often. Return how many were then compared."""
    expected, seconds = unbroken(workload, out)
    compared = 0
    while kills > 0:
        while not out.exists() or journal_path(out).exists():
            with start(workload, out) as process:
                if kills > 0:
                    time.sleep(dice.uniform(0, 0.7 * seconds))
                    before = committed(out)
                    process.kill()
                errors = process.communicate()[1]
            require(process.returncode in (0, -signal.SIGKILL), errors)
            if process.returncode:
                kills -= 1
                require((committed(out) >= before).all(), "a kill lost committed episodes")
        require(digest(out) == expected, f"{' '.join(workload)} resumed to other bits")
        out.unlink()
        compared += 1
    return compared


def seconds_to_stop(workload: tuple[str, ...], out: Path, stop: signal.Signals) -> float:
    with start(workload, out) as process:
        time.sleep(0.8)
        process.send_signal(stop)
        sent = time.perf_counter()
        process.wait()
    seconds = time.perf_counter() - sent
    require(process.returncode == 128 + stop and committed(out).any(), f"{stop.name} kept no work")
    shutil.rmtree(journal_path(out).parent)
    return seconds


def fill_disk(folder: Path) -> None:
    """Leave a run too little room, first for its journal and then for its file."""
    workload = "mountain-car", "--seeds=2", "--episodes=30000", "--record=every:3"
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={DISK_BYTES}", "none", folder], check=True)
    out, ballast = folder / "run.h5", folder / "ballast"
    expected = unbroken(workload, out)[0]
    for stage, room in ("journal", 25 * 10**6), ("file", 80 * 10**6):
        with start(workload, out) as process:
            process.send_signal(signal.SIGSTOP)
            ballast.write_bytes(bytes(DISK_BYTES - room))
            process.send_signal(signal.SIGCONT)
            errors = process.communicate()[1]
        require(process.returncode == 2 and "No space left" in errors, f"not full: {errors}")
        kept = committed(out).sum()
        ballast.unlink()
        start(workload, out).communicate()
        require(kept > 0 and digest(out) == expected, "a full disk lost work")
        print(f"disk full while writing the {stage}: {kept:,} episodes kept, the same bits")
        out.unlink()


def main() -> None:
    if sys.argv[1:2] == ["--in-namespace"]:
        fill_disk(Path(sys.argv[2]))
        return
    namespace = "unshare", "--map-root-user", "--mount", sys.executable, __file__, "--in-namespace"
    with tempfile.TemporaryDirectory(dir=".") as folder:
        out = Path(folder, "run.h5")
        for name in WORDS or sized([*WORKLOADS, "disk", "stops"], ["long"]):
            if name == "disk":
                subprocess.run([*namespace, folder], check=True)
            elif name == "stops":
                for label, workload in WORKLOADS.items():
                    stops = signal.SIGINT, signal.SIGTERM
                    slowest = max(seconds_to_stop(workload, out, stop) for stop in stops)
                    print(f"{label}: stops within {slowest:.2f} s", flush=True)
            else:
                runs = kill_repeatedly(WORKLOADS[name], out, KILLS, random.Random())
                print(f"{name}: {KILLS} kills in {runs} runs, the same bits", flush=True)


if __name__ == "__main__":
    main()

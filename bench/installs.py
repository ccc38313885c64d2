"""Install fastcritic as users do, and run the main job far from this checkout. Needs Linux and git.

    python bench/installs.py python3.11 python3.13

Each Python gets a wheel, and then the last commit by a git URL, beside PyPI's `kernels` package.
The job runs with the installation read-only, twice, to show the cache at work, and once with
nowhere to cache at all.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
JOB = "train", "mountain-car", "--episodes", "500000", "--seeds", "2", "--json"
BESIDE = "import kernels, fastcritic.kernels; assert kernels.get_kernel and fastcritic.kernels.fire"
# Root ignores permissions until it drops the capability to.
UNPRIVILEGED = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


def run(*command: object, **options: object) -> str:
    words = list(map(str, command))
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def main_job(venv: Path, home: Path, work: Path) -> str:
    variables, started = {"PATH": os.environ["PATH"], "HOME": str(home)}, time.perf_counter()
    report = json.loads(run(*UNPRIVILEGED, venv / "bin/fastcritic", *JOB, cwd=work, env=variables))
    returns = [entry["eval_return"] for entry in report["runs"]]
    if min(returns) < -110:
        sys.exit(f"it did not learn: {returns}")
    return f"returns {returns} in {time.perf_counter() - started:.0f} s"


def check(venv: Path, source: object, work: Path) -> None:
    pip = venv / "bin/pip"
    run(pip, "uninstall", "--quiet", "--yes", "fastcritic")
    run(pip, "install", "--quiet", "kernels", source)
    run(venv / "bin/python", "-c", BESIDE, cwd=work)
    home = Path(tempfile.mkdtemp(dir=work))
    run("chmod", "-R", "a-w", venv)
    try:
        for label, folder in ("cold", home), ("warm", home), ("no cache", venv):
            print(f"  {label}: {main_job(venv, folder, work)}", flush=True)
        if any(venv.rglob("run_episodes*.nbi")):
            sys.exit("the installation was writable after all")
    finally:
        run("chmod", "-R", "u+w", venv)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        work, url = Path(name), f"git+{CHECKOUT.as_uri()}"
        run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", work, url)
        for number, python in enumerate(sys.argv[1:] or [sys.executable]):
            run(python, "-m", "venv", venv := work / f"venv{number}")
            for label, source in ("a wheel", *work.glob("*.whl")), ("a git URL", url):
                print(f"{run(python, '--version').strip()}, from {label}", flush=True)
                check(venv, source, work)

"""Install fastcritic as users do, and run the main job far from this checkout. Needs Linux and git.

    python bench/experiments/installs.py python3.11 python3.13

Each Python gets a wheel, and then the last commit by a git URL, beside PyPI's `kernels` package.
The installation is read-only. The wheel has a home folder to cache in, and the URL not even that.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
JOB = "train", "mountain-car", "--episodes", "500000", "--seeds", "2", "--json"
BESIDE = "import kernels, fastcritic.kernels; assert kernels.get_kernel and fastcritic.kernels.fire"
# Root ignores permissions until it drops the capability to.
UNPRIVILEGED = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


def run(*command: object, **options: object) -> str:
    words = list(map(str, command))
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def main_job(venv: Path, home: Path, work: Path) -> str:
    variables = {"PATH": os.environ["PATH"], "HOME": str(home)}
    report = json.loads(run(*UNPRIVILEGED, venv / "bin/fastcritic", *JOB, cwd=work, env=variables))
    returns = [entry["eval_return"] for entry in report["runs"]]
    if min(returns) < -110:
        sys.exit(f"it did not learn: {returns}")
    return f"returns {returns}"


def check(venv: Path, source: object, home: Path, work: Path) -> str:
    pip = venv / "bin/pip"
    run(pip, "uninstall", "--quiet", "--yes", "fastcritic")
    run(pip, "install", "--quiet", "--no-compile", "kernels", source)
    run(venv / "bin/python", "-B", "-c", BESIDE, cwd=work)
    run("chmod", "-R", "a-w", venv)
    try:
        outcome = main_job(venv, home, work)
    finally:
        run("chmod", "-R", "u+w", venv)
    if any(venv.rglob("*.nbi")):
        sys.exit("the installation was writable after all")
    return f"{outcome}, {len(list(home.rglob('*.nbi')))} loops cached"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        work, url = Path(name), f"git+{CHECKOUT.as_uri()}"
        run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", work, url)
        for number, python in enumerate(sys.argv[1:] or [sys.executable]):
            run(python, "-m", "venv", venv := work / f"venv{number}")
            (home := work / f"home{number}").mkdir()
            version, (wheel,) = run(python, "--version").strip(), work.glob("*.whl")
            print(f"{version}, a wheel: {check(venv, wheel, home, work)}", flush=True)
            print(f"{version}, a git URL: {check(venv, url, venv, work)}", flush=True)

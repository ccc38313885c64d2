import re
import runpy
from pathlib import Path

import fastcritic

ROOT = Path(__file__).parent.parent


def test_the_readmes_python_runs(capsys):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)
    exec(code, {})
    assert capsys.readouterr().out.splitlines()[-1] in ("0", "2")


def test_a_loop_of_ones_own_fits_a_sine():
    assert runpy.run_path(ROOT / "examples/own_loop.py")["error"] < 0.02


def test_learning_beats_the_arterials_own_plan():
    scenario = ROOT / "examples/arterial.toml"
    planned = fastcritic.evaluate(scenario, controller="plan").runs[0]["delay"]
    assert fastcritic.train(scenario).final["delay"][0] < planned

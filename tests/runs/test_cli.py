import json
import shlex
from pathlib import Path

import pytest

import fastcritic
from fastcritic.cli import main


@pytest.fixture
def command(capsys):
    def run(line):
        main(shlex.split(line))
        return capsys.readouterr().out

    return run


def test_train_show_and_evaluate_agree(command):
    line = "train mountain-car --episodes 150 --seeds 2 --seed 5 --json"
    report = json.loads(command(f"{line} --set gamma=0.99 --set sim.force=0.002"))
    run = fastcritic.load(report["out"])
    assert run.path.parent == Path("runs")
    assert (run.plan.learner.gamma, run.plan.sim.force) == (0.99, 0.002)
    assert (report["episodes"], report["steps"]) == (300, run.episodes["steps"].sum())
    assert [(r["seed"], r["rules"]) for r in report["runs"]] == list(
        zip([5, 6], run.episodes["rules"][:, -1], strict=True)
    )
    assert json.loads(command(f"show {run.path} --json"))["runs"] == report["runs"]
    assert "gamma=0.99" in command(f"show {run.path}")

    line = f"evaluate mountain-car --run {run.path} --episodes 200 --set sim.force=0.002 --json"
    scored = json.loads(command(line))
    assert scored["episodes"] == 400
    assert scored["runs"][1]["eval_return"] == pytest.approx(
        report["runs"][1]["eval_return"], abs=5
    )


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train mountain-cart", "did you mean 'mountain-car'"),
        ("train LunarLander-v3", "as gym:LunarLander-v3"),
        ("train gym", "as gym:ID"),
        ("train mountain-car --learner HLADP", "did you mean 'hladp'"),
        ("train mountain-car --learner x", "unknown learner 'x'"),
        ("train mountain-car --preset x", "preset 'x'"),
        ("train mountain-car --set gama=1", "did you mean 'gamma'"),
        ("train mountain-car --set gamma", "NAME=VALUE"),
        ("train mountain-car --set gamma=nan", "finite"),
        ("train mountain-car --set gamma=1.5", "less than or equal to 1"),
        ("train mountain-car --set max_rules=1.5", "integer"),
        ("train mountain-car --set sim.gravity=inf", "finite"),
        ("train mountain-car --set sim.start_low=0", "above start_high"),
        ("train mountain-car --episodes 0", "episodes=0"),
        ("train mountain-car --episodes many", "--episodes"),
        ("train mountain-car --episodes 2000000000 --seeds 100000 --out r.h5", "PB of disk"),
        ("train mountain-car --episodes 2000000000 --record all --out r.h5", "TB of disk"),
        ("train mountain-car --final-episodes 0", "final_episodes=0"),
        ("resume missing.h5", "no run file"),
        ("sweep missing.toml --out study", "no file missing.toml"),
        ("sweep fuzzy-ablation --out study", "did you mean 'fuzzy-ablations'"),
        ("train mountain-car --seed -1", "seed=-1"),
        ("train mountain-car --seeds 0", "seeds=0"),
        ("train mountain-car --threads 0", "threads=0"),
        ("train mountain-car --eval-every -1", "eval_every=-1"),
        ("train mountain-car --record every:0", "every:N"),
        ("train mountain-car --init missing.h5", "no run file"),
        ("train mountain-car --out missing/run.h5", "no folder"),
        ("train mountain-car --out . --force", "not a regular file"),
        ("train mountain-car --out /proc/run.h5", "cannot write"),
        ("show missing.h5", "no run file"),
        ("plot missing.h5 --out picture", "should end in .png"),
        ("list nothing", "unknown name"),
        ("train missing.toml", "no file missing.toml"),
        ("train intersection --set sim.max_red=10", "max_red of 32 s"),
        ("train cart-pole --set gamma=1", "usual_reward"),
        ("evaluate intersection", "either --run or --controller"),
        ("evaluate intersection --controller actuted", "did you mean"),
        ("evaluate mountain-car --controller actuated", "needs a traffic scenario"),
        ("reproduce nothing", "unknown paper"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(line, cause, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(shlex.split(line))
    output, errors = capsys.readouterr()
    assert (output, errors.count("\n")) == ("", 1)
    assert cause in errors
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("line", "name", "magic"),
    [("train mountain-car --episodes 5", "out.h5", b"HDF"), ("plot {}", "out.png", b"PNG")],
)
def test_an_output_is_overwritten_only_on_request(command, trained, line, name, magic):
    line, out = f"{line.format(trained.path)} --out {name}", Path(name)
    out.write_text("precious")
    with pytest.raises(SystemExit):
        command(line)
    assert out.read_text() == "precious"
    command(f"{line} --force")
    assert out.read_bytes()[1:4] == magic
    assert list(Path().iterdir()) == [out]


def test_list_explains_every_setting(command):
    overview = command("list")
    for classes in fastcritic.catalogue().values():
        for name, cls in classes.items():
            assert name in overview
            text = " ".join(command(f"list {name}").split())
            for setting, field in cls.model_fields.items():
                assert f"{setting} = " in text
                assert " ".join(field.description.split()).replace("- ", "-") in text.replace(
                    "- ", "-"
                )


def test_plot_draws_the_logged_values(trained):
    training, greedy = fastcritic.plot(trained).axes[0].lines
    assert training.get_ydata()[-1] == sorted(trained.episodes["return"][:, -1])[1]
    assert greedy.get_xdata().tolist() == [100, 200, 300, 400, 500]


def test_plot_has_a_panel_for_every_input():
    run = fastcritic.train("acrobot", episodes=1, final_episodes=1, record="all")
    labels, names = [ax.get_ylabel() for ax in fastcritic.plot(run).axes], run.plan.sim.spaces.names
    assert sum(any(label.startswith(name) for label in labels) for name in names) == 6


def test_reproduce_fuzzy_writes_a_report_and_its_figures(command):
    assert "2 of 2" in command("reproduce fuzzy --seeds 2 --out results")
    figures = {f"fuzzy-{name}.png" for name in ("figure-3", "rules", "presets", "gravity")}
    assert {path.name for path in Path("results").iterdir()} == {"fuzzy.md", *figures}


def test_reproduce_hladp_writes_the_papers_table(command):
    report = command("reproduce hladp --seeds 1 --out results")
    assert "1.00 (1.00)" in report
    assert "Do goal networks help?" in report
    figures = {f"hladp-{name}.png" for name in ("online", "goals", "queues")}
    assert {path.name for path in Path("results").iterdir()} == {"hladp.md", *figures}


def test_traffic_adds_its_figures_to_the_json(command):
    for line in (
        "train intersection --episodes 3",
        "evaluate intersection --controller plan --episodes 3",
    ):
        report = json.loads(command(f"{line} --json"))
        assert report["simulated_seconds"] == 18_000
        (entry,) = report["runs"]
        assert 0 < entry["delay"] < entry["travel_time"] < entry["vehicles"]


def test_a_small_return_is_not_printed_as_zero():
    entry = {"seed": 0, "status": "finished", "eval_return": -0.0042}
    assert "-0.0042 |" in str(fastcritic.Report("tank", "fuzzy", 1, 1, None, [entry]))

"""SUMO in processes of its own: its outputs, its deaths, its details, and a user's own script."""

import contextlib
import functools
import gzip
import os
import runpy
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import libsumo
import numpy as np
import psutil
import pytest
from city_files import CROSS_FLOWS, write_config, write_crossroads
from PIL import Image
from pytest import approx

import fastcritic
from fastcritic.learners import OwnPlan
from fastcritic.pictures.traffic import density_map
from fastcritic.registry import fit_sim, make_sim
from fastcritic.traffic.sumo.engine import Episode, run_episodes
from fastcritic.traffic.sumo.pilot import Pilot

LOG = '<timedEvent type="SaveTLSSwitchStates" dest="logs/signals.xml"/>'


@pytest.fixture(autouse=True)
def _with_a_crossroads(_in_a_new_folder):
    write_crossroads()


def in_sumo(config, controller="plan", **options):
    return fastcritic.evaluate(config, controller=controller, engine="sumo", **options).runs


def under_plan(config, **options):
    return Episode(fit_sim(make_sim(config, {}), OwnPlan()), OwnPlan(), **options)


def files():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def with_outputs():
    Path("logs").mkdir()
    Path("logs/loops.xml").write_text(
        '<a><inductionLoop id="i" lane="n_in_0" pos="9" period="60" file="counts.xml"/></a>'
    )
    outputs = {"tripinfo": "trips.xml.gz", "summary-output": "summary.xml", "log": "log.txt"}
    outputs |= {"output-prefix": "a.", "output-suffix": "_b"}
    return write_config(additional=LOG + '<include href="logs/loops.xml"/>', **outputs)


def test_seeds_repeat_exactly_alone_and_side_by_side():
    config = write_config()
    together = in_sumo(config, seeds=3, threads=3)
    assert in_sumo(config, seed=2, threads=1) == together[2:]
    assert len({run["delay"] for run in together}) == 3


def test_loading_and_batches_write_none_of_the_users_outputs():
    config = with_outputs()
    before = files()
    run_episodes([under_plan(config)], 1)
    assert files() == before


def test_the_users_outputs_are_written_and_replace_nothing_unless_forced():
    config = with_outputs()
    Path("summary.xml").write_text("mine")
    before = files()
    in_sumo(config, seeds=2)
    names = (
        "{}trips.xml.gz",
        "{}summary.xml",
        "{}log.txt",
        "logs/{}signals.xml",
        "logs/{}counts.xml",
    )

    def named(*prefixes):
        return {name.format(prefix) for name in names for prefix in prefixes}

    assert files().keys() - before.keys() == named("fastcritic.", "fastcritic.seed1.")
    trips = ElementTree.fromstring(gzip.decompress(files()["fastcritic.trips.xml.gz"]))
    assert len(trips) == 300

    Path("logs/fastcritic.signals.xml").write_text("edited")
    first = files()
    in_sumo(config)
    assert first.items() <= files().items()
    assert files().keys() - first.keys() == named("fastcritic.2.")
    in_sumo(config, force=True)
    assert ElementTree.parse("logs/fastcritic.signals.xml").find("tlsState").get("id") == "c"
    assert Path("summary.xml").read_text() == "mine"


def test_outputs_that_cannot_be_written_do_not_cost_the_score(caplog):
    assert in_sumo(write_config(additional=LOG))[0]["vehicles"] == 300
    assert "nothing can be written in" in caplog.text


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ('<vType id="DEFAULT_VEHTYPE" timeToTeleport="5"/>', {}),
        (
            '<vType id="DEFAULT_VEHTYPE"><param key="has.tripinfo.device" value="false"/></vType>',
            {},
        ),
        ("", {"device.tripinfo.explicit": "n.0", "time-to-teleport": 5, "max-depart-delay": 0}),
        ("", {"human-readable-time": "true", "precision": 0, "random": "true", "log": "log.txt"}),
    ],
)
def test_every_vehicle_counts_whatever_the_files_say(kind, options):
    plain = in_sumo(write_config())[0]
    assert in_sumo(write_config(kind + CROSS_FLOWS, **options))[0] == approx(plain)


def test_vehicles_that_crash_are_reported_and_do_not_arrive():
    reckless = '<vType id="DEFAULT_VEHTYPE" tau="0.3" sigma="1" decel="2" emergencyDecel="2"/>'
    flows = reckless + CROSS_FLOWS.replace('period="6"', 'period="3"')
    (removing,) = in_sumo(write_config(flows, **{"collision.action": "remove"}))
    assert removing["removed"] > 50
    assert removing["arrivals"] + removing["removed"] <= removing["vehicles"] == 500
    assert in_sumo(write_config(flows))[0]["teleports"] > 0


def test_a_shorter_episode_does_not_squeeze_the_flows():
    config = write_config('<flow id="f" from="n_in" to="s_out" begin="0" number="60"/>')
    assert in_sumo(config, settings={"sim.duration": 100})[0]["vehicles"] == 10


def test_a_lock_up_is_reported_at_its_signal(caplog):
    cars = [
        f'<trip id="{n}" depart="0" departLane="{n}" from="n_in" to="s_out">'
        f'<stop lane="n_in_{n}" endPos="250" duration="9999"/></trip>'
        for n in (0, 1)
    ]
    config = write_config("".join(cars) + CROSS_FLOWS)
    (outcome,) = run_episodes([under_plan(config)], 1)
    assert outcome.stuck.keys() == {"c"}
    assert in_sumo(config)[0]["stuck"] == outcome.stuck["c"] > 20
    assert "had stood for over 300 s" in caplog.text


def test_the_details_add_up_to_sumos_own_accounts():
    config = write_config(end=900, tripinfo="trips.xml")
    (outcome,) = run_episodes([under_plan(config, details=True, traced=["n_in", "s_out"])], 1)
    details, (score,) = outcome.details, in_sumo(config)
    assert outcome.scores["delay"] == score["delay"]
    movements = dict(zip(details.movement_names, details.movements, strict=True))
    assert movements["c", "n_in", "s_out"]["vehicles"] == 100
    assert movements["c", "e_in", "w_out"]["vehicles"] == 50
    assert movements["c", "n_in", "e_out"]["vehicles"] == 0

    (junction,), trips = details.signals, ElementTree.parse("fastcritic.trips.xml").getroot()
    assert junction["vehicles"] == 300
    assert 0.75 * score["delay"] < junction["delay"] / 300 < score["delay"]
    assert junction["stops"] == sum(int(trip.get("waitingCount")) for trip in trips)
    assert 900 * junction["queue"] == approx(sum(float(t.get("waitingTime")) for t in trips))
    assert details.roads["vehicles"].sum() == 600

    first = details.traces[details.traces["vehicle"] == details.traces["vehicle"][0]]
    assert (np.diff(first["time"]) == 1).all()
    assert (first["road"][0], first["road"][-1]) == (0, 1)
    assert [change.time for change in outcome.shown["c"][:3]] == [0, 42, 45]


def is_sumo(process):
    """One that has ended has no command line."""
    with contextlib.suppress(psutil.Error):
        return "worker.py" in "".join(process.cmdline())


def simulations():
    workers = filter(is_sumo, psutil.Process().children())
    return [child for worker in workers for child in worker.children()]


def test_a_crash_of_sumo_is_an_error_and_the_next_run_is_whole(monkeypatch):
    episode = under_plan(write_config())
    with monkeypatch.context() as patch:
        crash = functools.cache(lambda: simulations()[0].kill())
        patch.setattr(Pilot, "count", lambda *arguments: crash())
        with pytest.raises(ValueError, match=r"town\.sumocfg: SUMO crashed"):
            run_episodes([episode], 1)
    assert run_episodes([episode], 1)[0].scores["vehicles"] == 300


def test_an_interrupt_ends_every_sumo(monkeypatch, request):
    episode, started = under_plan(write_config()), []
    # A shell starts its background jobs with Ctrl-C ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))

    def interrupt(*arguments):
        if not started:
            started.extend(simulations())
            os.kill(os.getpid(), signal.SIGINT)

    monkeypatch.setattr(Pilot, "count", interrupt)
    with pytest.raises(KeyboardInterrupt):
        run_episodes([episode] * 100, 1)
    psutil.wait_procs(started, timeout=2)
    assert len(started) == 1
    assert not any(map(is_sumo, [*started, *simulations()]))


def test_a_script_needs_no_main_guard():
    Path("script.py").write_text(
        "from fastcritic.registry import make_sim\n"
        "print(round(make_sim('town.sumocfg', {}).vehicles))"
    )
    write_config(end=601)
    assert subprocess.check_output([sys.executable, "script.py"], text=True) == "300\n"


def test_a_users_own_script_shows_what_the_engine_does(monkeypatch):
    config = write_config(additional=LOG.replace("logs/", ""), **{"step-length": 0.5, "end": 300})
    fastcritic.train(config, episodes=20, out="town.h5")
    (score,) = fastcritic.evaluate(config, "town.h5", engine="sumo").runs

    def shown(name):
        return [row.attrib for row in ElementTree.parse(name).iter("tlsState")]

    monkeypatch.setattr("sys.argv", ["", str(config), "town.h5"])
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/own_traci.py"))
    assert example["arrivals"] == score["arrivals"]
    assert shown("signals.xml") == shown("fastcritic.signals.xml")
    assert len(shown("signals.xml")) > 10


def test_a_script_that_skips_seconds_is_stopped_before_it_skips_an_amber():
    config = write_config(end=60)
    with fastcritic.train(config, episodes=1) as run:
        libsumo.start(["sumo", "-c", str(config)])
        controller = fastcritic.SumoController(run, libsumo, scenario=config)
    controller.step()
    libsumo.simulationStep(2)
    with pytest.raises(ValueError, match="at least once a simulated second"):
        controller.step()
    libsumo.close()


def test_a_map_shows_sumos_queue_the_signal_and_the_unused_streets(monkeypatch):
    write_crossroads(more=('<node id="far" x="0" y="-700"/>', '<edge id="on" from="s" to="far"/>'))
    config = write_config('<flow id="f" from="e_in" to="w_out" period="4"/>', end=240)
    sim, figures = make_sim(config, {}), []
    assert len(sim.scenario.backdrop) == 1
    assert sim.scenario.signal_places() == {"c": approx((300, 700), abs=1)}

    fastcritic.density_map(config, "town.gif", engine="sumo", settings={"sim.duration": 6})
    with Image.open("town.gif") as film:
        assert film.n_frames == 6
    monkeypatch.setattr(density_map, "save_figure", lambda figure, out: figures.append(figure))
    fastcritic.density_map(config, "town.png", engine="sumo")
    _, roads, signals = figures[0].axes[0].collections
    densest = roads.get_segments()[roads.get_array().argmax()]
    assert densest[-1] - signals.get_offsets().data[0] == approx([12, 6], abs=6)

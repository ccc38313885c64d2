"""Whatever a controller asks for, a signal keeps the safety times of its SUMO programme."""

import re
from itertools import pairwise, permutations
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import assume, given, settings, strategies as st
from programmes import junction_sim, logic, play, runs

from fastcritic.learners import FixedTime
from fastcritic.sims.traffic.roads.safety import find_breaches
from fastcritic.traffic.describing import placeholders
from fastcritic.traffic.sumo.lights import breaches
from fastcritic.traffic.sumo.programmes import as_programmes

USUAL = (30, "Gr"), (3, "yr"), (30, "rG"), (3, "ry")
# The last two links are crossings.
CROSSINGS = (37, "GrrG"), (5, "Grrr"), (3, "yrrr"), (37, "rGGr"), (5, "rGrr"), (3, "ryrr")
THREE = (20, "Grr"), (4, "yrr"), (2, "rrr"), (20, "rGr"), (3, "ryr"), (20, "rrG"), (3, "rry")


def sumo_signal(*stages, **options):
    return junction_sim(logic(*stages, **options)).scenario.junctions["c"].sumo


def change(stages, old, new, clearance=None):
    sumo = sumo_signal(*stages)
    return sumo.design(clearance).changes[sumo.states.index(old), sumo.states.index(new)]


@pytest.mark.parametrize(
    ("stages", "old", "new", "expected"),
    [
        (CROSSINGS, "GrrG", "rGGr", [("Grrr", 5), ("yrrr", 3)]),
        ([(27, "Gr"), (2.5, "yr"), (27, "rG"), (2.5, "ry")], "Gr", "rG", [("yr", 3)]),
        ([(30, "Gr"), (5, "rr"), (25, "rG"), (5, "rr")], "Gr", "rG", [("rr", 5)]),
        ([(40, "Gs"), (5, "ys"), (40, "sG"), (5, "sy")], "Gs", "sG", [("ys", 5)]),
        ([(9, "Gr"), (6, "Gr"), *USUAL[1:]], "Gr", "rG", [("yr", 3)]),
        (THREE, "rGr", "rrG", [("ryr", 3)]),
    ],
)
def test_a_change_is_the_programmes_own_where_it_has_one(stages, old, new, expected):
    assert change(stages, old, new) == expected


def test_a_change_that_the_programme_lacks_has_each_links_amber_and_the_all_red():
    assert change(THREE, "Grr", "rrG") == [("yrr", 4), ("rrr", 2)]
    assert change(THREE, "rGr", "Grr") == [("ryr", 3), ("rrr", 2)]


def test_a_crossing_clears_first_and_keeps_its_head_start():
    third = (20, "rrGr"), (3, "rryr")
    stages = (4, "rrrG"), *CROSSINGS[:3], (20, "rGrr"), (3, "ryrr"), *third
    assert change(stages, "GrrG", "rrGr") == [("Grrr", 5), ("yrrr", 3)]
    assert change(stages, "rGrr", "GrrG") == [("ryrr", 3), ("rrrG", 4)]


def test_a_protected_turn_shows_amber_before_it_must_give_way():
    stages = (30, "Ggr"), (3, "ygr"), (6, "rGr"), (3, "ryr"), (30, "rrG"), (3, "rry")
    assert change(stages, "rGr", "Ggr") == [("ryr", 3)]
    assert change(stages, "Ggr", "rGr") == [("ygr", 3)]


def test_red_and_amber_comes_before_every_green():
    stages = [(1, "urr"), *THREE[:2], (1, "rur"), *THREE[3:5], (1, "rru"), *THREE[5:]]
    assert change(stages, "Grr", "rrG") == [("yrr", 4), ("rru", 1)]


def test_a_stated_minimum_green_holds():
    sim = junction_sim(logic((60, "Gr", 'minDur="45" maxDur="90"'), *USUAL[1:]))
    states, _ = play(sim, lambda now: now < 50, 120)
    assert [seconds for _, seconds in runs(states)][:4] == [45, 3, 5, 3]


def test_a_green_without_traffic_is_served_by_every_controller_and_plan():
    stages = (30, "GGr"), (3, "yyr"), (8, "rrG"), (6, "rrr")
    sim = junction_sim(logic(*stages))
    states, _ = play(sim, lambda now: 0, 300)
    assert [seconds for letter, seconds in runs(s[2] for s in states)][:4] == [120, 5, 120, 5]
    assert b'state="rrG"' in as_programmes(sim, FixedTime())
    with pytest.raises(ValueError, match="first 1 phases leave out link 2"):
        junction_sim(logic(*stages), phases=1)


def test_a_run_takes_over_where_the_programme_is():
    states, _ = play(junction_sim(logic(*CROSSINGS), begin=39), lambda now: 0, 20)
    assert runs(states)[:3] == [("Grrr", 5), ("yrrr", 3), ("rGGr", 5)]


def test_a_users_shorter_times_are_kept_and_reported():
    sim = junction_sim(logic(*CROSSINGS), clearance=1.5, min_green=3, duration=30)
    states, _ = play(sim, lambda now: now >= 1, 30)
    assert runs(states)[:2] == [("GrrG", 3), ("yrrr", 2)]
    assert [note.split()[0] for note in sim.signalling.shortfalls()] == [
        "sim.clearance",
        "sim.min_green",
    ]
    found = {line.split(" at ")[0] for line in breaches(sim, {"c": list(enumerate(states))})}
    assert found == {"amber", "clearance"}


@pytest.mark.parametrize(
    ("shown", "rule"),
    [
        ([(9, "rrrr")], "step"),
        ([(9, "yrry")], "step"),
        ([(9, "yrrr"), (11, "rrrr")], "amber"),
        ([(9, "yrrr"), (12, "rGrr")], "clearance"),
        ([(9, "GGrG")], "conflict"),
        ([(9, "Grrr"), (10, "GrrG"), (12, "Grrr")], "minimum green"),
        ([(130, "GrrG")], "maximum red"),
    ],
)
def test_the_check_finds_each_kind_of_breach(shown, rule):
    links = sumo_signal(*CROSSINGS).design().links
    assert {found.rule for found in find_breaches(links, [(0, "GrrG"), *shown], 120)} == {rule}


@pytest.mark.parametrize(
    ("stages", "fault"),
    [
        ([(100, state) for _, state in USUAL], "an amber lasts 100 s"),
        ([(10_000, "Gr"), *USUAL[1:]], "a stage lasts 10,000 s"),
        (USUAL[::2], "neither amber nor all-red"),
    ],
)
def test_a_placeholder_is_flagged(stages, fault):
    assert fault in "".join(placeholders(junction_sim(logic(*stages))))
    assert not list(placeholders(junction_sim(logic(*CROSSINGS))))


@st.composite
def programmes(draw):
    """Rounds of greens, with early ends for crossings, ambers, all-reds and head starts."""
    cars, walkers = draw(st.integers(2, 4)), draw(st.integers(0, 2))
    state = st.tuples(*[st.sampled_from("GGgsrrr")] * cars, *[st.sampled_from("Grr")] * walkers)
    phases = draw(st.lists(state, min_size=2, max_size=5, unique=True))
    seconds, rank, stages = st.integers(0, 5), "rsgG".index, []
    for old, new in pairwise([*phases, phases[0]]):
        lower = [min(a, b, key=rank) for a, b in zip(old, new, strict=True)]
        amber = ["y" if a in "Gg" and a != b else b for a, b in zip(old, lower, strict=True)]
        stages += [
            (draw(st.integers(3, 30)), old),
            (draw(seconds), (*old[:cars], *lower[cars:])),
            (draw(seconds), (*amber[:cars], *lower[cars:])),
            (draw(seconds), lower),
            (draw(seconds) * draw(st.booleans()), (*lower[:cars], *new[cars:])),
        ]
    return cars, [(length, "".join(letters)) for length, letters in stages if length]


def safety_times(states):
    """Measure a sequence of one state a second, naively. Each figure is its least, or missing."""
    columns = ["".join(column) for column in zip(*states, strict=True)]
    plain = [re.sub("[gG]", "G", re.sub("[^gGy]", "r", column)) for column in columns]
    times = {}
    for n, column in enumerate(plain):
        times["green", n] = [min(len(run), 5) for run in re.findall("(?<=[ry])G+(?=[ry])", column)]
        times["amber", n] = [len(run) for run in re.findall("(?<=G)(y*)r", column)]
    for n, m in permutations(range(len(plain)), 2):
        ends = [found.end() for found in re.finditer("G(?=[ry])", plain[n])]
        times["gap", n, m] = [
            plain[m].find("G", end) - end for end in ends if "G" in plain[m][end:]
        ]
    together = {
        (n, m)
        for s in set(states)
        for n, a in enumerate(s)
        for m, b in enumerate(s)
        if {a, b} <= {*"Gg"}
    }
    steps = {(n, a + b) for n, column in enumerate(columns) for a, b in pairwise(column)}
    return {key: min(own) for key, own in times.items() if own}, together, steps


def assert_as_safe(states, own, cars):
    (times, together, steps), (least, allowed, own_steps) = map(safety_times, (states, own * 3))
    assert together <= allowed
    for n, step in steps - own_steps:
        assert step not in ("Gr", "gr", "Gs", "gs", "Gg")
        assert n < cars or "y" not in step
    for (kind, n, *other), seconds in times.items():
        if kind != "gap":
            assert seconds >= least.get((kind, n), 0), (kind, n)
        elif (n, *other) not in allowed:
            gaps = [
                t for key, t in least.items() if key[:2] == ("gap", n) and key[1:] not in allowed
            ]
            assert seconds >= min(*gaps, _until_a_gain(own, n)), (n, other)


def _until_a_gain(states, link):
    """Return the least time from the end of a link's green until any link has more than then."""
    rank, twice = "gG".find, states * 2
    return min(
        next(
            t
            for t, s in enumerate(twice[n + 1 :])
            if any(rank(b) > rank(a) for a, b in zip(twice[n], s, strict=True))
        )
        for n in range(len(states))
        if twice[n][link] in "Gg" and twice[n + 1][link] not in "Gg"
    )


@settings(max_examples=60)
@given(programmes(), st.integers(0, 2**32), st.sampled_from([1, 30]))
def test_random_choices_on_random_programmes_are_safe_and_cost_what_they_show(drawn, seed, pause):
    cars, stages = drawn
    sim = junction_sim(logic(*stages), [300] * cars, begin=seed % 200, duration=400)
    assume(sim.signalling.controlled)
    choices = np.random.default_rng(seed).integers(0, sim.spaces.choices, 400)
    states, opens = play(sim, lambda now: choices[now // pause], 400)
    own = [state for seconds, state in stages for _ in range(seconds)]
    assert_as_safe(states, own, cars)
    assert opens == [re.sub("[^G]", "r", re.sub("[gs]", "G", state[:cars])) for state in states]
    assert not list(breaches(sim, {"c": list(enumerate(states))}))

    exported = ElementTree.fromstring(as_programmes(sim, FixedTime(green=1 + seed % 70)))
    cycle = [p.get("state") for p in exported.iter("phase") for _ in range(int(p.get("duration")))]
    assert_as_safe(cycle * 3, own, cars)
    for crossing in range(cars, len(own[0])):
        if any(state[crossing] == "G" for state in own):
            reds = (
                re.findall("r+", "".join(s[crossing] for s in seq)) for seq in (states, cycle * 2)
            )
            assert all(len(red) <= max(120, len(own)) for found in reds for red in found)

import os
import subprocess
import sys
from pathlib import Path

import gymnasium
import pytest

import fastcritic
from fastcritic.plugins.fingerprint import learner_fingerprint, task_fingerprint
from fastcritic.registry import make_learner, make_sim

EXAMPLES = Path(__file__).parents[2] / "examples"
CAR = (EXAMPLES / "own_simulator.py").read_text("utf-8").partition("if __name__")[0]
SARSA = (EXAMPLES / "own_learner.py").read_text("utf-8").partition("if __name__")[0]

# No episode is long enough to reach the goal, and it is full of things that are never the same.
WALK = """
import dataclasses, logging, random, threading, time
from pathlib import Path
import gymnasium as gym
import numpy as np
import limits

GOAL, LOG, HERE, DICE = 100, [], Path(__file__), np.random.default_rng()
KINDS = {"north", "south", "east", "west"}
logger = logging.getLogger(__name__)

@dataclasses.dataclass(slots=True)
class Prize:
    worth: float = 7.0

def is_there(place, margin=0.5):
    return place > GOAL - margin or place < limits.FLOOR

class Walk(gym.Env):
    "A walk."
    observation_space, action_space = gym.spaces.Box(-9, 9, (1,)), gym.spaces.Discrete(2)
    cliff = -60

    def __init__(self, far=80):
        self.far, self.prize, self.pits = far, Prize(), np.loadtxt(HERE.with_name("pits.txt"))
        self.born, self.lock, self.scratch = time.time_ns(), threading.Lock(), np.empty(1)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.place = int(self.np_random.integers(3))
        return np.float32([self.place]), {}

    @staticmethod
    def bonus():
        return 12.0

    def step(self, action):
        self.place += 2 * action - 1
        self.scratch[0] = self.place
        LOG.append((self.place, DICE, KINDS))
        logger.debug("stepped")
        ends = is_there(self.place) or self.place in (self.far, self.cliff, 55, *self.pits)
        return np.float32([self.place]), ends * (self.prize.worth + self.bonus()), ends, False, {}

    def render(self):
        return "picture"

gym.register("Walk-v0", Walk, max_episode_steps=5, kwargs={"far": 90})
"""
pytestmark = pytest.mark.filterwarnings("ignore:.*Overriding environment")
FILES = {"walk.py": WALK, "limits.py": "FLOOR = -70", "pits.txt": "31 32"}


@pytest.fixture(autouse=True)
def _forgetting_modules(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    forget()


def forget():
    gymnasium.registry.pop("Walk-v0", None)
    for name in "walk", "limits", "mine":
        sys.modules.pop(name, None)


def walk_after(old="", new=""):
    forget()
    assert any(old in text for text in FILES.values())
    for name, text in FILES.items():
        Path(name).write_text(text.replace(old, new))
    return task_fingerprint(make_sim("gym:walk:Walk-v0", {}))


def module(source):
    forget()
    Path("mine.py").write_text(source, "utf-8")
    return "mine"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("= 100,", "= 101,"),
        ("margin=0.5", "margin=1.5"),
        ("FLOOR = -70", "FLOOR = -71"),
        ("cliff = -60", "cliff = -61"),
        ('"far": 90', '"far": 91'),
        ("7.0", "8.0"),
        ("12.0", "13.0"),
        ("55", "56"),
        ("31 32", "31 33"),
        ("place > GOAL", "place >= GOAL"),
        ("steps=5", "steps=6"),
    ],
)
def test_a_goal_that_random_actions_never_reach_is_part_of_the_task(old, new):
    assert walk_after() != walk_after(old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [("A walk.", "A stroll."), ("picture", "film"), ("class Walk", "# A remark.\nclass Walk")],
)
def test_words_and_pictures_are_not(old, new):
    assert walk_after() == walk_after(old, new)


def test_what_a_task_notes_of_its_own_past_is_not():
    assert walk_after() == task_fingerprint(make_sim("gym:Walk-v0", {}))


def test_an_environment_that_ignores_its_seed_still_has_one_fingerprint():
    unseeded = "self.np_random.integers(3)", "DICE.integers(3)"
    assert len({walk_after(*unseeded) for _ in range(6)}) == 1


def test_a_constant_that_only_build_reads_is_part_of_the_task():
    def car(goal):
        source = CAR.replace("np.zeros(3)", "np.array([0, 0, 0, GOAL])") + f"GOAL = {goal}"
        source = source.replace("motion[:]", "motion[:3]").replace(">= 0.5", ">= car.motion[3]")
        return task_fingerprint(make_sim(f"{module(source)}:MyCar", {}))

    assert car(0.5) == car(0.5) != car(0.55)


def test_a_learners_first_state_and_its_code_are_part_of_it():
    def sarsa(old="", new=""):
        learner = make_learner(f"{module(SARSA.replace(old, new))}:Sarsa", {})
        return learner_fingerprint(learner, fastcritic.MountainCar().spaces)

    assert sarsa() == sarsa("Tile-coded", "Tiled")
    assert len({sarsa(), sarsa("2**16 + 1", "2**15 + 1"), sarsa("* 1009", "* 1013")}) == 3


def test_a_script_in_another_folder_and_process_has_the_same_fingerprints():
    here = walk_after(), task_fingerprint(make_sim(f"{EXAMPLES}/own_simulator.py:MyCar", {}))
    ending = """
from fastcritic.plugins.fingerprint import task_fingerprint
print(task_fingerprint(fastcritic.from_gymnasium("Walk-v0")), task_fingerprint(MyCar()))
"""
    Path("moved").mkdir()
    for name, text in (FILES | {"script.py": WALK + CAR + ending}).items():
        Path("moved", name).write_text(text, "utf-8")
    command, options = [sys.executable, "moved/script.py"], os.environ | {"PYTHONHASHSEED": "7"}
    assert subprocess.check_output(command, env=options, text=True).split() == [*here]

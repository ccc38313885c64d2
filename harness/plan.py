"""Everything that decides a training run's results."""

import json
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field

from .checks import validated
from .learners import Learner
from .registry import make_learner, make_sim
from .sims import Simulator

Count = Annotated[int, Field(ge=1, lt=2**31)]
Seed = Annotated[int, Field(ge=0, lt=2**62)]
SeedCount = Annotated[int, Field(ge=1, le=10**6)]


class Plan(BaseModel):
    """What is trained, on which seeds, and what is logged."""

    model_config = ConfigDict(frozen=True)

    sim: Simulator
    learner: Learner
    episodes: Count
    seed: Seed
    """The first seed."""
    seeds: SeedCount
    """How many consecutive seeds."""
    record_every: Annotated[int, Field(ge=0, lt=2**31)]
    """Every step of episodes N, 2N, ... is recorded, counting from 1. 0 records none."""
    recorded_seeds: Annotated[int, Field(ge=0)]
    """Only this many of the first seeds record."""
    eval_every: Annotated[int, Field(ge=0, lt=2**31)]
    """The greedy policy is scored after episodes N, 2N, ... 0 scores only the final one."""
    init: str | None = None
    """The run that the learners started from."""

    @property
    def seed_numbers(self) -> range:
        return range(self.seed, self.seed + self.seeds)

    @property
    def evaluation_points(self) -> range:
        """After how many episodes each periodic evaluation comes."""
        every = self.eval_every or self.episodes + 1
        return range(every, self.episodes + 1, every)

    def to_json(self) -> str:
        """Spell out every setting, so that later defaults cannot change what the run means."""
        described = {
            role: {"name": part.name, "settings": part.model_dump(mode="json")}
            for role, part in (("sim", self.sim), ("learner", self.learner))
        }
        return json.dumps(dict(self) | described)

    @classmethod
    def from_json(cls, text: str) -> Self:
        values: dict[str, Any] = json.loads(text)
        for role, make in ("sim", make_sim), ("learner", make_learner):
            values[role] = make(values[role]["name"], values[role]["settings"])
        return validated(cls, values)

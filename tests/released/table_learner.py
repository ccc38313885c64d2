"""A user's learner, as the first release's manual has one written: Q-learning on a coarse grid."""

from typing import NamedTuple

import numpy as np

import fastcritic
from fastcritic import kernels as k
from fastcritic.learners import input_scaling

SIDE = 8


class Table(NamedTuple):
    settings: np.ndarray
    scaling: np.ndarray
    q: np.ndarray  # (squares, choices)
    last: np.ndarray  # The square and the choice of the decision before, then of this one.


@k.act.register(Table)
def act(table, exchange, rng, training):
    square = 0
    for i in range(2):
        x = (exchange.observation[0, i] - table.scaling[0, i]) * table.scaling[1, i]
        square = square * SIDE + min(max(int(x + SIDE / 2), 0), SIDE - 1)
    choice = k.choose_discrete(table.q[square], exchange.allowed[0], 0.0, rng)
    exchange.action[0, 0], exchange.value[0] = choice, table.q[square, choice]
    last = table.last
    last[0], last[1], last[2], last[3] = last[2], last[3], square, choice


@k.learn.register(Table)
def learn(table, exchange, terminated):
    square, choice = table.last[0], table.last[1]
    target = exchange.reward[0] + (0 if terminated else exchange.value[0])
    exchange.td_error[0] = target - table.q[square, choice]
    table.q[square, choice] += table.settings[0].rate * exchange.td_error[0]


class TableLearner(fastcritic.Learner):
    rate: float = 0.1

    def allocate(self, spaces, seed):
        q = np.zeros((SIDE**2, spaces.choices), np.float32)
        return Table(self.as_record(), input_scaling(spaces, SIDE / 2), q, np.zeros(4, np.int64))

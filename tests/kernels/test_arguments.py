"""A wrong array gets one line, before anything is overwritten."""

import pickle

import numpy as np
import pytest
from numba import njit

from fastcritic import HLADP, PPO, CartPole, FuzzyActorCritic, MountainCar, kernels as k
from fastcritic.kernels.traffic.ctm import MOVEMENT

MLP, RULES, CHAIN = k.new_mlp(20, 3, 2), k.new_rules(40, 2, 3), k.new_mlp(4, 4, 1, 2)
NET, RNG, CAR = k.new_deep_net(3, 2, 8, 2), k.seed_rng(0), MountainCar().spaces


def zeros(*shape):
    return np.zeros(shape, np.float32)


def frozen(array):
    array.flags.writeable = False
    return array


X, HIDDEN, OUTPUTS = zeros(3), zeros(32), zeros(2)


@pytest.mark.parametrize(
    ("kernel", "arguments", "message"),
    [
        (k.forward, (MLP, X, zeros(20), OUTPUTS), "forward: hidden has 20 entries, and needs 32"),
        (k.forward, (MLP, X, np.zeros(32), OUTPUTS), "float64 array, not a contiguous float32"),
        (k.forward, (MLP, X, zeros(64)[::2], OUTPUTS), "hidden is a strided 1-D float32 array"),
        (k.forward, (MLP, X, frozen(zeros(32)), OUTPUTS), "hidden is a read-only"),
        (k.forward, (MLP, X[:2], HIDDEN, OUTPUTS), "x has 2 entries, and needs 3"),
        (k.forward, (MLP, X[None], HIDDEN, OUTPUTS), "x is a 2-D float32 array"),
        (k.forward, (MLP, X, HIDDEN, np.zeros(2, int)), "outputs is a 1-D int64 array"),
        (k.forward, (MLP, X, HIDDEN, [0.0, 0.0]), "outputs is of type"),
        (k.forward, (zeros(2), X, HIDDEN, OUTPUTS), "not a 1-D array from `new_network`"),
        (k.forward, (MLP, X, HIDDEN), "missing a required argument: 'outputs'"),
        (k.input_gradient, (MLP, HIDDEN, 3), "i is 3, not from 0 to 2"),
        (k.chain_forward, (CHAIN, X, X, k.new_pass(CHAIN)), "u and x need one entry fewer"),
        (k.chain_backward, (CHAIN, k.new_pass(CHAIN[:1])), "work is not from `new_pass`"),
        (k.deep_predict, (NET, X, zeros(2, 8), OUTPUTS), r"\(2, 8\), and needs \(2, 32\)"),
        (k.deep_forward, (NET, zeros(32, 3), k.new_deep_pass(NET, 16)), "for this net and these"),
        (k.fire, (RULES, X, k.new_firing(RULES)[:1]), "firing has 1 entries, and needs 3"),
        (k.fire, (RULES, X, k.new_firing(k.new_rules(40, 2, 3, linear=True))), "another kind"),
        (k.fire, (MLP, X, k.new_firing(RULES)), "rules is a 1-D record array, not a RuleBase"),
        (k.merge_rules, (RULES, 0, 1, False), "first is 0, not from 0 to -1"),
        (k.choose_discrete, (X, [True, True], 0.0, RNG), "allowed has 2 entries, and needs 3"),
        (k.normal, (np.random.default_rng(0),), "rng is of type NumPyRandomGeneratorType, not"),
        (k.normal, (RNG[:2],), "rng has 2 entries, and needs 4"),
        (k.squash, (X,), "z is a 1-D float32 array, not a number"),
        (k.reset, (CartPole().build(), k.new_exchange(CAR), RNG), "exchange is too small"),
        (k.ration, (np.zeros(2, MOVEMENT), np.arange(3), 1.0), "feeders are not all from 0 to 1"),
        (k.act, (PPO().build(CartPole().spaces), k.new_exchange(CAR), RNG, True), "too small"),
        (k.finish, (FuzzyActorCritic().build(CAR), np.zeros(2)), "2 entries, and needs 3"),
        (k.finish, (HLADP().build(CAR), np.zeros(1)), "metrics has 1 entries, and needs 4"),
    ],
)
def test_a_call_from_python_is_refused(kernel, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message) as caught:
        kernel(*arguments)
    assert "\n" not in str(caught.value)


def test_a_wrong_type_is_refused_when_a_caller_is_compiled():
    @njit
    def caller(mlp, x, hidden, outputs):
        k.forward(mlp, x, hidden, outputs=outputs)

    with pytest.raises(TypeError) as caught:
        caller(MLP, X, np.zeros(32), OUTPUTS)
    assert (
        str(caught.value)
        == "forward: hidden is a 1-D float64 array, not a contiguous float32 array"
    )


def test_what_is_read_number_by_number_may_be_any_array_or_a_list():
    mlp, x, outputs = k.new_network(20, 3, 2), [0.5, -1.0, 2.0], np.zeros((2, 2))
    k.forward(mlp, x, k.new_hidden(mlp), outputs[0])
    k.forward(mlp, hidden=k.new_hidden(mlp), x=np.array(x), outputs=outputs[1])
    assert outputs[0].tolist() == outputs[1].tolist() != [0, 0]


def test_a_kernel_can_be_passed_and_pickled_as_a_jitted_function_can():
    assert njit(lambda function: function(0.5))(k.squash) == k.squash(0.5)
    assert pickle.loads(pickle.dumps(k.squash)) is k.squash

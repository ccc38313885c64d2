"""Compiled code is never stale, on disk or in one process, and a bad cache only costs time."""

import os
from pathlib import Path

import numba
import numpy as np
import pytest
from tanks import TANK, python

from fastcritic import kernels as k
from fastcritic.kernels.compiler import cache
from fastcritic.kernels.compiler.user_code import UserCode

# Each defines a `prize()` of about AMOUNT.
DEFINITIONS = {
    "njit": "prize = numba.njit(lambda: AMOUNT)",
    "jitable": "prize = extending.register_jitable(lambda: AMOUNT)",
    "overload": """
def prize(): ...
@extending.overload(prize)
def typed(): return lambda: AMOUNT""",
    "method": """
@extending.overload_method(numba.types.Float, "prize_AMOUNT_"[:5] + str(int(AMOUNT)))
def typed(x): return lambda x: AMOUNT
prize = numba.njit(eval(f"lambda: (1.0).prize{int(AMOUNT)}()"))""",
    "partial": """
amount = functools.partial(float, AMOUNT)
def prize(): ...
@extending.overload(prize)
def typed():
    value = amount()
    return lambda: value""",
    "instance": """
settings = types.SimpleNamespace(amount=AMOUNT)
def prize(): ...
@extending.overload(prize)
def typed():
    value = settings.amount
    return lambda: value""",
    "stencil": """
inner = numba.stencil(lambda a: a[0] + AMOUNT)
prize = numba.njit(lambda: inner(np.zeros(1))[0])""",
    "vectorize": """
inner = numba.vectorize(["f8(f8)"])(lambda x: x + AMOUNT)
prize = numba.njit(lambda: inner(0.0))""",
    "guvectorize": """
@numba.guvectorize(["f8[:], f8[:]"], "(n)->(n)")
def inner(x, out): out[0] = AMOUNT
@numba.njit
def prize():
    out = np.zeros(1)
    inner(out, out)
    return out[0]""",
    "cfunc": "prize = numba.cfunc('f8()')(lambda: AMOUNT)",
    "intrinsic": """
@extending.intrinsic
def prize(typing):
    return numba.float64(), lambda context, *rest: context.get_constant(numba.float64, AMOUNT)""",
    "jitclass": """
@numba.experimental.jitclass([])
class Purse:
    def __init__(self): pass
    def amount(self): return AMOUNT
prize = numba.njit(lambda: Purse().amount())""",
}
UNDERSTOOD = "njit", "jitable", "overload", "method"
HEAD = """
import functools, types, numba, numba.experimental, numpy as np
from numba import extending
def total(out): out[0] = prize()
"""


def notebook():
    """Return a namespace whose functions have a file, as the disk cache needs."""
    Path("cells.py").write_text(HEAD)
    exec(compile(HEAD, str(Path("cells.py").resolve()), "exec"), names := {"__name__": __name__})
    return names


def result_of(total):
    k.compile_cached(total, out := np.zeros(1))(out)
    return out[0]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.mark.parametrize("kind", DEFINITIONS)
def test_a_new_definition_takes_effect_and_only_what_is_understood_is_kept(kind, folder):
    names, results = notebook(), []
    for amount in "1.0", "2.0":
        exec(DEFINITIONS[kind].replace("AMOUNT", amount), names)
        results.append(result_of(names["total"]))
    assert results == [1, 2]
    assert len(list(folder.rglob("*.nbc"))) == 2 * (kind in UNDERSTOOD)


@pytest.mark.parametrize("kind", ["njit", "jitable", "overload", "vectorize"])
def test_a_constant_that_changes_under_compiled_code_is_never_ignored(kind):
    names = notebook() | {"AMOUNT": 1.0}
    exec(HEAD + DEFINITIONS[kind], names)
    assert result_of(names["total"]) == 1
    names["AMOUNT"] = 2.0
    if kind in UNDERSTOOD:
        assert result_of(names["total"]) == 2
    else:
        with pytest.raises(ValueError, match="from before an edit: run its definition again"):
            result_of(names["total"])


def test_code_compiled_before_an_edit_that_we_never_saw_is_not_used():
    names = notebook()
    exec("AMOUNT = 3.0; " + DEFINITIONS["njit"] + "; prize(); AMOUNT = 4.0", names)
    assert result_of(names["total"]) == 4


def test_declared_types_count_as_code():
    digests = {UserCode([numba.njit(f"{t}()")(lambda: 0.1)]).digest for t in ("f4", "f8")}
    assert len(digests) == 2


def flipped(stored):
    return bytes(byte ^ (n % 97 == 50) for n, byte in enumerate(stored))


@pytest.mark.parametrize("damage", [lambda stored: stored[:100], lambda stored: b"", flipped])
def test_a_damaged_file_is_compiled_again_and_mended(damage, folder, monkeypatch):
    names = notebook()
    exec("prize = numba.njit(lambda: 5.0)", names)
    result_of(names["total"])
    (file,) = folder.rglob("*.nbc")
    file.write_bytes(damage(file.read_bytes()))
    for is_compiled in True, False:
        monkeypatch.setattr(cache, "_loops", {})
        with numba.core.event.install_recorder("numba:compile") as compiles:
            assert result_of(names["total"]) == 5
        assert bool(compiles.buffer) == is_compiled


def test_a_failed_write_leaves_nothing_and_stops_nothing(folder, monkeypatch):
    def fill_the_disk(path, data):
        path.write_text("half")
        raise OSError(28, os.strerror(28))

    names = notebook()
    exec("prize = numba.njit(lambda: 6.0)", names)
    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    assert result_of(names["total"]) == 6
    assert not any(path.is_file() for path in folder.rglob("*"))


# Numba needs these itself, so they are hidden only from fastcritic.
HIDING = """
import importlib, sys, types
def without(module, name, real=importlib.import_module):
    def import_module(wanted, *rest):
        found = real(wanted, *rest)
        if wanted != module: return found
        return types.SimpleNamespace(**{n: v for n, v in vars(found).items() if n != name})
    importlib.import_module = import_module
without(*sys.argv[1].rsplit(".", 1))
"""
EDITING = """
def reward():
    one = Tank().build(), k.new_exchange(Tank().spaces), k.seed_rng(0)
    arguments = k.stack(one, 1)
    k.compile_cached(k.step_each, *arguments, np.zeros(1, int))(*arguments, np.zeros(1, int))
    return arguments[1].reward.item()
first, PRIZE = reward(), 2.0
print(first, reward())
"""


@pytest.mark.parametrize(
    "internal",
    [
        "caching.FunctionCache",
        "codegen.JITCodeLibrary",
        "compiler.Compiler",
        "serialize.dumps",
        "typing.templates.builtin_registry",
    ],
)
def test_it_works_without_any_one_of_numbas_internals(internal):
    source = TANK.replace("class Tank(fastcritic.Simulator):", "class Tank:")
    result = python("-c", HIDING + source + EDITING, f"numba.core.{internal}")
    assert (result.stdout, result.stderr) == ("1.0 2.0\n", "")


def test_the_disk_cache_serves_a_script_until_what_it_compiles_changes():
    script = "import prizes\n" + TANK.replace("= PRIZE", "= prizes.prize() + prizes.TABLE[0]")
    script += """
from numba.core.event import install_recorder
arguments = Tank().build(), k.new_exchange(Tank().spaces), k.seed_rng(0)
with install_recorder("numba:compile") as compiles:
    k.compile_cached(k.step_each, *(k.stack(a, 1) for a in arguments), np.zeros(1, int))(
        *(stacks := [k.stack(a, 1) for a in arguments]), np.zeros(1, int))
print(stacks[1].reward.item(), bool(compiles.buffer))
"""
    files = {
        "script.py": script,
        "prizes.py": "import numba, numpy, deep\nTABLE = numpy.array([10.0])\n"
        "@numba.njit(cache=True)\ndef prize(): return deep.BASE",
        "deep.py": "BASE = 1",
    }
    for name, source in files.items():
        Path(name).write_text(source)
    for name, old, new, printed in [
        ("script.py", "", "", "11.0"),
        ("script.py", "PRIZE = 1.0", "PRIZE = 1.0  # A comment.\n", "11.0 False"),
        ("deep.py", "1", "2", "12.0"),
        ("prizes.py", "10.0", "20.0", "22.0"),
        ("script.py", "prize() +", "prize() -", "-18.0"),
    ]:
        Path(name).write_text(Path(name).read_text().replace(old, new))
        assert python("script.py").stdout.startswith(printed)


def test_redefining_in_one_process_takes_effect():
    """As in a notebook. A vector reaches the user's step through two layers of ours."""
    script = """
from fastcritic.envs import SimVectorEnv
def reward():
    env = SimVectorEnv(Tank())
    env.reset()
    return env.step([0])[1].item()
first = reward()
PRIZE = 2.0
second = reward()
@k.step.register(Water)
def step(tank, exchange, rng):
    exchange.reward[0] = 3.0
    return 0
print(first, second, reward())
"""
    assert python("-c", TANK + script).stdout == "1.0 2.0 3.0\n"

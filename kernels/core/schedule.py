"""How settings change as a learner ages. No schedule depends on the length of the run."""

from ..compiler.jit import kernel


@kernel
def fade(age: float, power: float, end: float) -> float:
    """Return a factor that moves from 1 towards `end`, and is halfway there at an `age` of 1."""
    return end + (1 - end) / (1 + age**power)

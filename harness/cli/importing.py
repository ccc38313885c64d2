"""`--import`, which any command takes."""

from collections.abc import Sequence
from typing import Annotated

from cyclopts import Parameter

from fastcritic.cli.shared import app

# The outer application does not inherit this, and would swallow the hint on how to resume.
app.meta.suppress_keyboard_interrupt = False


@app.meta.default
def import_then_run(
    *command: Annotated[str, Parameter(show=False, allow_leading_hyphen=True)],
    modules: Annotated[Sequence[str], Parameter(name="--import", show_default=False)] = (),
) -> None:
    """Online actor-critic learning at the speed of the hardware.

    Args:
        modules: A module or `.py` file with a run's own simulator or learner, which a run file
            never imports by itself. Repeatable.
    """
    for module in modules:
        from fastcritic.plugins.classes import import_code

        import_code(module)
    app(command, print_error=False, exit_on_error=False)

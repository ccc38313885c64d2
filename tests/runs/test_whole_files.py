import resource
from pathlib import Path

import pytest

import fastcritic

WRITERS = {
    "policy.py": fastcritic.export,
    "curves.png": fastcritic.plot,
    "episode.gif": fastcritic.animate,
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_write_that_fails_leaves_the_earlier_file(trained, name):
    Path(name).write_text("earlier")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        with pytest.raises(OSError, match=f"cannot write {name}"):
            WRITERS[name](trained, name, force=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.read_text() for path in Path().iterdir()] == ["earlier"]


def test_a_file_keeps_its_mode_and_its_symlink(trained):
    Path("elsewhere").mkdir()
    real, link = Path("elsewhere/real.py"), Path("policy.py")
    real.touch(0o600)
    link.symlink_to(real)
    fastcritic.export(trained, link, force=True)
    assert link.is_symlink()
    assert (real.stat().st_mode & 0o777, "def " in real.read_text()) == (0o600, True)

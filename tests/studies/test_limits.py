import gzip
import json
import logging
import sys
import tracemalloc
from pathlib import Path

import pytest

import fastcritic
from fastcritic.cli import main
from fastcritic.registry import make_learner
from fastcritic.sims import files
from fastcritic.sims.traffic.readers.scenario_files import read_counts


def counts(path):
    return read_counts(path, ["a"])


def rules(path):
    return make_learner("fuzzy", {"rules": path}).build(fastcritic.MountainCar().spaces)


# By a file's name: its reader, what makes its text, and the complaint.
BOMBS = {
    "empty.xml.gz": (files.read_xml_bytes, lambda: "<r>" + "<a/>" * 10**6, "250 times its size"),
    "empty.xml": (files.read_xml_bytes, lambda: "<a/>" * 3_000_001, "3,000,000 elements"),
    "deep.xml": (files.read_xml_bytes, lambda: "<a>" * 10**4, "32 levels"),
    "empty.json": (files.read_json, lambda: "[" + "{}," * 5_000_000, "10,000,000 values"),
    "deep.json": (files.read_json, lambda: "[" * 10**5, "nested too deeply"),
    "key.toml": (files.read_toml, lambda: "a." * 20_000 + "a = 1", "32 parts"),
    "quoted.toml": (files.read_toml, lambda: "[" + "'a' . \"=\"." * 10_000, "32 parts"),
    "keys.toml": (files.read_toml, lambda: ("1." * 30 + "1 = 1\n") * 10_000, "300,000 keys"),
    "deep.toml": (files.read_toml, lambda: "a=" + "{a.a.a=" * 20 + "1" + "}" * 20, "32 levels"),
    "list.toml": (files.read_toml, lambda: "a = [" + "1," * 1_000_001, "1,000,000 values"),
    "wide.csv": (counts, lambda: "time" + ",a" * 20_000 + "\n1" * 10_000, "5,000 columns"),
    "ragged.csv": (counts, lambda: "time" + ",a" * 4000 + "\n1" * 10_000, "5,000,000 cells"),
    "long.csv": (counts, lambda: "time,a" + "\n" * 1_200_000, "1,100,000 lines"),
    "long.rules": (rules, lambda: "#\n" * 100_001, "100,000 lines"),
    "digits.rules": (rules, lambda: "IF anything THEN coast [weights" + " 111" * 99, "expected"),
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_file_past_a_limit_is_refused_before_it_takes_much_memory(name):
    read, text, cause = BOMBS[name]
    content = text().encode()
    Path(name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=cause):
            read(Path(name))
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


def test_entities_count_as_the_elements_that_they_stand_for(monkeypatch):
    monkeypatch.setattr(files, "_MOST_XML_ELEMENTS", 50)
    Path("a.xml").write_text(f"<!DOCTYPE r [<!ENTITY e '{'<a/>' * 10}'>]><r>{'&e;' * 10}</r>")
    with pytest.raises(ValueError, match="50 elements"):
        files.read_xml_bytes(Path("a.xml"))


def test_dots_in_text_comments_and_numbers_are_no_parts_of_a_key():
    dotted = "a." * 100
    text = f'''a = "\\"{dotted}" # {dotted}\nb = """\n"{dotted}"""\nc = {[0.5] * 100}'''
    Path("a.toml").write_text(text)
    assert files.read_toml(Path("a.toml")) == {
        "a": f'"{dotted}',
        "b": f'"{dotted}',
        "c": [0.5] * 100,
    }


def test_a_study_in_python_has_the_same_limit_on_nesting():
    settings = json.loads('{"a":' * 500 + "1" + "}" * 500)
    with pytest.raises(ValueError, match="32 levels"):
        fastcritic.sweep({"sims": "mountain-car", "settings": settings}, "out")


def test_no_output_error_or_log_of_a_command_carries_an_escape_code(monkeypatch, capsys):
    name = "a\x1b]0;title\x07\x1b[2J\x9b\r\u202e\x1b[31mz"

    def load(path):
        print(path)
        logging.StreamHandler(sys.stderr).emit(logging.makeLogRecord({"msg": path}))
        raise ValueError(path)

    monkeypatch.setattr(fastcritic, "load", load, raising=False)
    with pytest.raises(SystemExit, match="2"):
        main(["show", name])
    shown, (out, errors) = r"a\x1b]0;title\x07\x1b[2J\x9b\r\u202ez", capsys.readouterr()
    assert out == f"{shown}\n"
    assert errors.splitlines() == [shown, "fastcritic: " + shown.replace(r"\r", " ")]

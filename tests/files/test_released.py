"""What the first release printed for the samples is still printed, apart from additions."""
import csv
import json
import re

import pytest

from samples import DATA, assert_includes, run

RELEASED = json.loads((DATA / "released.json").read_text())


def compare_separated(found, wanted):
    """A comment of NAME=VALUE pairs may gain more at its end."""
    found = found.splitlines()
    assert len(found) == len(wanted)
    for line, old in zip(found, wanted):
        assert line == old or (re.match(r"# \w+: \w+=", old) and line.startswith(old + ", "))


def compare_csv(found, wanted):
    assert_includes(list(csv.DictReader(found.splitlines())), list(csv.DictReader(wanted)))
    assert found.startswith(wanted[0])


def compare_json(found, wanted):
    assert_includes(json.loads(found), json.loads(wanted[0]))


def compare_prometheus(found, wanted):
    """The help texts are for people, and the version changes."""
    def stable(lines):
        return [re.sub(r'version="[^"]*"', "", line) for line in lines if not line.startswith("# HELP")]
    assert [line for line in stable(found.splitlines()) if line in stable(wanted)] == stable(wanted)


@pytest.mark.parametrize("command", RELEASED)
def test_the_report_is_as_released(command, monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    done = run(*command.split(), cwd=DATA)
    assert done.returncode == 0, done.stderr
    form = re.search(r"--format (\w+)", command)
    globals()[f"compare_{form[1] if form else 'separated'}"](done.stdout, RELEASED[command])

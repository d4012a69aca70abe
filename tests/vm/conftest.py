"""A test runs on each machine that its `on` mark names. Each machine is booted once."""
import platform
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol

from guest import EMULATOR_FAULT, MACHINES, ON_REQUEST, Guest


def pytest_addoption(parser):
    parser.addoption("--machines", default=",".join(name for name in MACHINES if name not in ON_REQUEST))


def pytest_configure(config):
    config.addinivalue_line("markers", "on(*machines): where the test runs")
    if not set(config.getoption("machines").split(",")) <= set(MACHINES):
        raise pytest.UsageError(f"the machines are: {' '.join(MACHINES)}")


def pytest_generate_tests(metafunc):
    metafunc.parametrize("machine", metafunc.definition.get_closest_marker("on").args)


def pytest_collection_modifyitems(config, items):
    chosen = config.getoption("machines").split(",")
    items[:] = [item for name in chosen for item in items
                if item.callspec.params["machine"] == name]


def pytest_runtest_protocol(item, nextitem):
    """Retries a test only if it failed because of the emulator's known bug."""
    for _ in range(5):
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
        if not any(f"AssertionError: {EMULATOR_FAULT}" in report.longreprtext for report in reports):
            break
        print(f"\n{EMULATOR_FAULT} in {item.name}")
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    return True


@pytest.fixture(scope="session")
def booted():
    if platform.machine() != "x86_64" or "bookworm" not in Path("/etc/os-release").read_text():
        pytest.skip("the guests' kernels and compiler come from Debian 12 on x86-64")
    guests = {}
    yield guests
    for guest in guests.values():
        guest.stop()


@pytest.fixture
def guest(booted, machine):
    if machine not in booted or not booted[machine].is_alive():
        while booted:
            booted.popitem()[1].stop()
        booted[machine] = Guest(MACHINES[machine])
    yield booted[machine]
    if booted[machine].is_alive():
        assert booted[machine].sh("dmesg -c | grep -E -A30 'WARNING:|BUG:|Oops|stall|lockup' || :") == ""

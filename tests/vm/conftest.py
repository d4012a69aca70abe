"""A test runs on each machine that its `on` mark names. Each machine is booted once."""
import platform
from pathlib import Path

import pytest

from guest import EMULATOR_FAULT, MACHINES, ON_REQUEST, Guest
from retries import run_until_valid

USUAL_MACHINES = ",".join(name for name in MACHINES if name not in ON_REQUEST)


def pytest_addoption(parser):
    parser.addoption("--machines", default=USUAL_MACHINES)


def pytest_configure(config):
    config.addinivalue_line("markers", "on(*machines): where the test runs")
    config.addinivalue_line("markers", "always_on(*machines): where it runs besides 6.1, even if no machine is chosen")
    if not set(config.getoption("machines").split(",")) <= set(MACHINES):
        raise pytest.UsageError(f"the machines are: {' '.join(MACHINES)}")


def pytest_generate_tests(metafunc):
    metafunc.parametrize("machine", metafunc.definition.get_closest_marker("on").args)


def is_on_request(item):
    """What has run on 6.1 is repeated on 6.12 and rt only if its `always_on` mark names them."""
    always = item.get_closest_marker("always_on")
    return item.callspec.params["machine"] in {"6.12", "rt"} - set(always.args if always else ()) and \
        "6.1" in item.get_closest_marker("on").args


def pytest_collection_modifyitems(config, items):
    chosen = config.getoption("machines")
    items[:] = [item for name in chosen.split(",") for item in items
                if item.callspec.params["machine"] == name and not (chosen == USUAL_MACHINES and is_on_request(item))]


def pytest_runtest_protocol(item, nextitem):
    def emulators_fault(reports):
        return any(f"AssertionError: {EMULATOR_FAULT}" in report.longreprtext for report in reports) and EMULATOR_FAULT
    return run_until_valid(item, nextitem, emulators_fault)


@pytest.fixture(scope="session")
def booted():
    if platform.machine() != "x86_64" or "bookworm" not in Path("/etc/os-release").read_text():
        pytest.skip("the guests' kernels and compiler come from Debian 12 on x86-64")
    guests = {}
    yield guests
    for guest in guests.values():
        guest.stop()


@pytest.fixture
def guest(booted, machine, request):
    if machine not in booted or not booted[machine].is_alive():
        while booted:
            booted.popitem()[1].stop()
        booted[machine] = Guest(MACHINES[machine])
    if hasattr(request.node, "was_tried"):
        booted[machine].memo.clear()
    request.node.was_tried = True
    yield booted[machine]
    if booted[machine].is_alive():
        assert booted[machine].sh("dmesg -c | grep -E -A30 'WARNING:|BUG:|Oops|stall|lockup' || :") == ""

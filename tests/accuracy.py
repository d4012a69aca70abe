"""A plugin of pytest for `make accuracy`. It repeats each case that takes `figure`, and judges each figure by its median."""
import math
import statistics
from dataclasses import dataclass, field

import pytest

USUAL_RUNS = 3


@dataclass
class Distribution:
    least: float
    most: float
    values: list = field(default_factory=list)

    def admits(self, value):
        return self.least <= value <= self.most

    def is_met(self):
        """With an even number of runs, both of those in the middle count."""
        return self.admits(statistics.median_low(self.values)) and self.admits(statistics.median_high(self.values))

    def is_settled(self, runs):
        """No further runs could take the median of so many past the limit."""
        return sum(map(self.admits, self.values)) > runs / 2

    def limit(self):
        if (self.least, self.most) == (-math.inf, math.inf):
            return "none"
        if self.most == math.inf:
            return f">= {self.least:.4g}"
        return f"<= {self.most:.4g}" if self.least == -math.inf else f"{self.least:.4g} to {self.most:.4g}"


class Figures:
    """Those of one case."""

    def __init__(self, name):
        self.name, self.distributions = name, {}

    def of(self, part):
        """For a case that measures several things alike."""
        return figures_of(f"{self.name}: {part}")

    def is_settled(self, runs):
        family = [each for name, each in CASES.items() if each is self or name.startswith(f"{self.name}: ")]
        distributions = [distribution for each in family for distribution in each.distributions.values()]
        return bool(distributions) and all(each.is_settled(runs) for each in distributions)

    def __call__(self, name, value, least=-math.inf, most=math.inf):
        self.distributions.setdefault(name, Distribution(least, most)).values.append(value)

    def ratio(self, name, value, truth, tolerance):
        self(name, value / truth, 1 - tolerance, 1 + tolerance)

    def holds(self, name, is_true):
        self(name, int(bool(is_true)), least=1)


CASES = {}


def figures_of(case):
    return CASES.setdefault(case, Figures(case))


def pytest_addoption(parser):
    parser.addoption("--runs", type=int, help="how often each case is measured; by default twice, and again if a run misses a limit")


@pytest.hookimpl(trylast=True)
def pytest_generate_tests(metafunc):
    if "figure" in metafunc.fixturenames:
        metafunc.parametrize("figure", range(metafunc.config.getoption("runs") or USUAL_RUNS), indirect=True, ids="run{}".format)


@pytest.fixture
def figure(request):
    case = request.node.name.removeprefix("test_").replace(f"-run{request.param}", "").replace(f"[run{request.param}]", "")
    return figures_of(case)


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Leaves out a run that cannot change the outcome."""
    figures = pyfuncitem.funcargs.get("figure")
    if figures and not pyfuncitem.config.getoption("runs") and figures.is_settled(USUAL_RUNS):
        return True
    return None


def count_misses():
    return sum(not each.is_met() for figures in CASES.values() for each in figures.distributions.values())


def pytest_sessionfinish(session):
    if count_misses():
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter):
    if not CASES:
        return
    write = terminalreporter.write_line
    write(f"\n{'':46} {'least':>9} {'median':>9} {'most':>9}   {'limit':16} runs within it")
    for case, figures in CASES.items():
        if figures.distributions:
            write(case)
        for name, each in figures.distributions.items():
            values = each.values
            write(f"  {name:44} {min(values):9.4g} {statistics.median(values):9.4g} {max(values):9.4g}   {each.limit():16} "
                  f"{sum(map(each.admits, values))} of {len(values)}{'' if each.is_met() else '   MISSED'}")
    write(f"{count_misses()} of {sum(len(figures.distributions) for figures in CASES.values())} figures miss their limit")

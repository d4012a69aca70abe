"""The help, the man page, the completions and the examples stay in step with the option table."""
import json
import re
import subprocess

import pytest

from reports import BUILD, ROOT
from samples import PROFILE, PROFILE_2, output, refusal

PACKAGING = ROOT / "scripts/packaging"
TABLE = re.findall(r'^\t\{ \.name = "([a-z-]+)",(?: \.letter = \'(.)\',)?(?: \.value = "(\S+)",)?',
                   (ROOT / "user/cli/option_table.c").read_text(), re.M)
NAMES = sorted(f"--{name}" for name, _, _ in TABLE)


def test_the_help_and_the_man_page_have_each_option_once(tool):
    wanted = [f"{f'-{letter}, ' * bool(letter)}--{name} {value}".strip() for name, letter, value in TABLE]
    assert len(wanted) > 40
    assert re.findall(r"^ {2,6}((?:-., )?--[a-z-]+(?: [A-Z@]+\b)?)", output("--help"), re.M) == wanted
    page = (ROOT / "docs/lockstat.1").read_text().partition(".SH OPTIONS")[2].partition("\n.SH ")[0]
    assert [re.sub(r"\\f.|\\", "", line) for line in re.findall(r"^\.TP\n(.*)", page, re.M)] == wanted
    tool("mandoc", "-Tlint", "-Wwarning", ROOT / "docs/lockstat.1")


def test_the_manual_names_each_option_and_no_other():
    pages = " ".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    for name, letter, _ in TABLE:
        assert f"--{name}" in pages or re.search(f"[` ]-[a-z]?{letter or '?!'}", pages), name
    used = {word for line in re.findall(r"\blockstat [^`|#\n]*", pages) for word in line.split()
            if word.startswith("--") and word != "--" and "stress-ng" not in line}
    assert len(used) > 10 and used <= set(NAMES)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    links = [(page.parent / (path or page.name), anchor) for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md"))
             for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text())]
    assert sum(bool(anchor) for _, anchor in links) > 10
    assert [(page, anchor) for page, anchor in links if not page.exists() or anchor and anchor not in anchors(page)] == []


@pytest.mark.parametrize("option", ["--by", "-F", "--format"])
def test_each_value_that_the_help_lists_is_taken(option, tmp_path):
    values = refusal(option, "nonsense").partition("one of: ")[2].split()
    assert len(values) > 5
    for value in set(values) - {"user-caller"}:  # the sample was saved without -U
        holders = ["-o"] if value in ("observed", "running", "runnable", "asleep", "estimated", "holds", "hold_total",
                                      "hold_max") else []
        output("-i", PROFILE_2, option, value, *holders, "--output", tmp_path / "report")


def test_bash_completes_options_and_their_values(tool):
    def complete(*words):
        return sorted(tool("bash", "-c", f'. {PACKAGING}/completion.bash; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); '
                           '_lockstat "$1"; echo "${COMPREPLY[@]}"', "-", BUILD / "lockstat", *words).split())
    assert complete("-") == NAMES
    assert complete("d") == ["diff", "doctor"]
    assert complete("--by", "lock,holder-s") == ["lock,holder-service", "lock,holder-site", "lock,holder-stack"]
    assert complete("-k", "p9") == ["p90", "p99"]
    assert complete("-Y", "rws") == ["rwsem", "rwsem:R", "rwsem:W"] and complete("--stack-cache", "o") == ["off", "on"]


def test_zsh_completes_options_and_their_values(tool, tmp_path):
    (tmp_path / "_lockstat").write_text((PACKAGING / "completion.zsh").read_text())
    printed = tool("zsh", "-fc", f"""
        zmodload zsh/zpty; zpty shell TERM=dumb zsh -f
        zpty -w shell 'path=({BUILD} $path); fpath=({tmp_path} $fpath); autoload compinit; compinit -uD'
        zpty -w shell $'lockstat --slowe\\t 3 --by lock,cgr\\t --format ppr\\t\\x01echo TYPED'
        zpty -w shell exit; zpty -r shell""", timeout=60)
    assert re.search(r"^TYPED ?lockstat --slowest 3 --by lock,cgroup,? --format pprof", printed, re.M), printed


def test_the_unit_and_the_rules_are_valid(tool, tmp_path):
    unit = tmp_path / "lockstat.service"
    unit.write_text((PACKAGING / unit.name).read_text().replace("/usr/bin", str(BUILD)))
    assert tool("systemd-analyze", "verify", "--man=no", unit, stderr=subprocess.STDOUT) == ""
    tool("promtool", "check", "rules", ROOT / "docs/examples/rules.yaml")


@pytest.mark.parametrize("alert, series, quiet, loud, summary", [
    ("KernelLockSpinning", "spin_seconds_total", "0+90x60", "0+180x60",
     "a loses 3 CPUs to spinning for kernel locks"),
    ("KernelLockStuck", "open_wait_seconds", "50x60", "90x60", "Tasks on a have waited 45s for l"),
    ("LockstatLosesWaits", "failures_total", "0+4x60", "0+6x60",
     "lockstat on a does not fully record over 5% of the waits; raise -M"),
])
def test_each_alert_fires_only_above_its_threshold(tool, tmp_path, alert, series, quiet, loud, summary):
    metrics = output("-i", PROFILE, "--format", "prometheus")
    labels = {"instance": "a", **({"class": "l"} if "Stuck" in alert else {})}

    def case(values, alerts):
        given = {"open_waits": "2x60", "wait_seconds_count": "0+100x60", series: values}
        assert all(f"\nlockstat_{name}{{" in metrics for name in given)
        return {"input_series": [{"series": f'lockstat_{name}{{instance="a",class="l"}}', "values": each}
                                 for name, each in given.items()],
                "interval": "1m",
                "alert_rule_test": [{"eval_time": "50m", "alertname": alert, "exp_alerts": alerts}]}
    (tmp_path / "test").write_text(json.dumps({
        "rule_files": [str(ROOT / "docs/examples/rules.yaml")],
        "tests": [case(quiet, []), case(loud, [{"exp_labels": labels, "exp_annotations": {"summary": summary}}])]}))
    tool("promtool", "test", "rules", tmp_path / "test")

"""Incidents with a known culprit, for this kernel and the guests'. `shell` runs a script."""
from reports import Report, label

LOCKSTAT = "lockstat --format json"


def trace(shell, arguments):
    return Report(shell(f"{LOCKSTAT} {arguments}"))


def functions(stack):
    return [label(frame) for frame in stack]


def smaps(shell, seconds, options, pause):
    """A report on the whole system, and then one with -p on the victim."""
    by = f"{options} --by holder-process,holder-site -Y rwsem,rwlock-rt"
    printed = shell(f"""
        cd $(mktemp -d); trap 'kill $victim; wait; rm -r $PWD' EXIT; mkfifo ready
        workload smaps {seconds} {pause} >ready & read victim <ready
        for target in -a "-p $victim"; do
            {LOCKSTAT} $target {by} sh -c "kill -USR1 $victim; sleep {seconds}"
        done""")
    return [Report(line) for line in printed.splitlines()]


def check_smaps(shell, seconds, options="", pause=""):
    reports = smaps(shell, seconds, options, pause)
    assert len(reports) == 2
    for report in reports:
        assert report.share(**{"holder-process": "agent"}) >= 0.9
        assert "smaps" in label(report.rows[0]["holder-site"])
        assert report.rows[0]["holder-site"]["kind"] in ("taken", "released")
    return reports


def check_slow_holder(shell, seconds, mebibytes, options="", share=0.9):
    report = trace(shell, f"-o {options} workload crowd {seconds} {mebibytes}")
    assert report.share(holder="slow") >= share
    assert len(report.where(holder="quick")) == 7


def check_starved_holder(shell, seconds, mebibytes):
    report = trace(shell, f"-o workload starve {seconds} {mebibytes}")
    row = report.only(holder="slow")
    assert report.share(holder="slow") >= 0.8
    assert row["runnable_ns"] >= 0.8 * row["wait_total_ns"]


def check_convoy(shell, seconds):
    report = trace(shell, f"--by comm,holder-comm -L mmap_lock workload convoy {seconds}")
    row = report.only(comm="reader", **{"holder-comm": "reader"})
    behind = [reason for reason in row["reasons"] if reason["chain"]
              and (reason["chain"][0]["state"], label(reason["chain"][0]["holder"])) == ("queued", "writer")]
    assert sum(reason["wait_ns"] for reason in behind) >= 0.8 * row["wait_total_ns"]
    assert not any(link["state"] == "queued" for row in report.where(comm="writer")
                   for reason in row["reasons"] for link in reason["chain"])


def check_chain(report):
    """Of `workload chain`, in which the last holder sleeps."""
    row = report.only(holder="third")
    assert row["asleep_ns"] >= 0.8 * row["wait_total_ns"]
    assert "n_tty_read" in functions(row["reasons"][0]["stack"])
    check_chain_leads_to_third(report)


def check_chain_leads_to_third(report):
    row = report.only(holder="second")
    reason = row["reasons"][0]
    assert reason["wait_ns"] >= 0.8 * row["wait_total_ns"]
    [link] = reason["chain"]
    assert (label(link["holder"]), link["state"]) == ("third", "asleep")
    assert "n_tty_read" in functions(link["stack"])

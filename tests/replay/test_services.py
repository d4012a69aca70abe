"""Units, containers and pods: as keys, in -G, and in a system-wide --explain."""
import re

import pytest

from abi import C

ID = "0123456789abcdef" * 4
POD = "/kubepods.slice/kubepods-pod11111111_2222_3333_4444_555555555555.slice"


def machine(nr_busy):
    """A container holds up a unit for 90% of its time, among so many services that only run."""
    lines = ["file-lock run.lock", f"0 cron/backup joins /system.slice/docker-{ID}.scope backups; db/victim joins /system.slice/db.service",
             f"0 web/web joins {POD}/crio-{ID[::-1]}.scope; plain/plain runs",
             *(f"0 busy{number}/busy{number} joins /system.slice/busy{number}.service" for number in range(nr_busy))]
    for start in range(0, 1000, 100):
        lines += [f"{start} backup takes run.lock", f"{start + 5} victim waits run.lock",
                  f"{start + 95} backup releases run.lock; victim gets run.lock; victim releases run.lock"]
    return "\n".join([*lines, "1000 end"])


KEYS = {"unit": "db.service", "container": "[no container]", "pod": "[no pod]", "service": "db.service",
        "holder-unit": f"docker-{ID}.scope", "holder-container": "backups", "holder-pod": "[no pod]", "holder-service": "backups"}


@pytest.mark.parametrize("key", KEYS)
def test_each_key_in_each_format(replay, key):
    assert replay(machine(0), f"-w --by {key}").labels(key) == {KEYS[key]}
    replay.table(machine(0), "-wo --save saved")
    for name in "table", "csv", "folded", "json":
        assert KEYS[key] in replay.output(f"-i saved --by {key} --format {name}")
    value = "" if KEYS[key].startswith("[") else KEYS[key]
    assert f'{key.replace("-", "_")}="{value}"' in replay.output(f"-i saved --by {key} --format prometheus")


def test_a_stalled_service_among_busy_ones_comes_first(replay):
    report = replay.explain(machine(120))
    assert [(each["name"], each["level"], round(each["lock_percent"])) for each in report["services"][:1]] == [("db.service", "major", 90)]
    assert {each["name"] for each in report["services"] if each["level"] == "none"} >= {"backups", "11111111", "plain", "busy7.service"}
    [finding] = report["findings"]
    assert finding["percent"] < 1 and (finding["waiters"][0]["service"], finding["holders"][0]["service"]) == ("db.service", "backups")
    assert finding["text"]["waiters"].endswith(" in db.service") and " of backups" in finding["text"]["held by"]
    assert "not the problem" not in report["verdict"]["text"]
    assert replay.table(machine(120), "--explain").splitlines()[:2] == \
        ["db.service: locks took 90% of its time; see file_lock.", "Locks are no bottleneck for the other 123 busy services."]


def test_services_of_one_level_come_by_their_lock_time(replay):
    lengths = {"first": 70, "second": 90, "third": 80}
    lines = ["user-mutex " + " ".join(f"{name}_lock" for name in lengths),
             *(f"1 {name}/holder#{name} takes {name}_lock; {name}/victim#{name} waits {name}_lock" for name in lengths),
             *(f"{lengths[name]} holder#{name} releases {name}_lock; victim#{name} gets {name}_lock" for name in sorted(lengths, key=lengths.get))]
    assert [(each["name"], each["level"]) for each in replay.explain("\n".join([*lines, "100 end"]))["services"]] == \
        [("second", "major"), ("third", "major"), ("first", "major")]


@pytest.mark.parametrize("nr, nr_listed", [(2, 2), (4, 3)])
def test_summaries_give_way_to_keep_one_screen(replay, nr, nr_listed):
    """Each of so many services waits for a lock of its own."""
    lines = ["user-mutex " + " ".join(f"lock{n}" for n in range(nr)),
             *(f"0 app{n}/{role}{n} joins /system.slice/app{n}.service" for n in range(nr) for role in ("holder", "victim"))]
    for start in range(0, 1000, 100):
        lines += [f"{start} holder{n} takes lock{n}; victim{n} waits lock{n}" for n in range(nr)]
        lines += [f"{start + 90} holder{n} releases lock{n}; victim{n} gets lock{n}; victim{n} releases lock{n}" for n in range(nr)]
    table = replay.table("\n".join([*lines, "1000 end"]), "--explain")
    assert len(table.splitlines()) <= 24 and table.endswith(f" -v explains all {nr}\n"), table
    assert len(re.findall(r"^\d\. ", table, re.M)) == nr_listed and table.count("locks took") >= nr, table


def test_chosen_processes_get_no_lines_on_services(replay):
    replay.table(machine(2), "--explain --save saved")
    assert replay.output("-i saved --explain").startswith("db.service: ")
    assert ".service" not in replay.output("-i saved --explain -p db,busy0")


@pytest.mark.parametrize("name, service", [("db", "db.service"), ("db.service", "db.service"), ("backups", "backups"), (ID[:12], "backups"),
                                           (ID, "backups"), ("11111111", "11111111")])
def test_a_name_selects_its_cgroups(replay, name, service):
    replay.table(machine(2), "--explain --save saved")
    assert [each["name"] for each in replay.read("saved --explain -G", name).json["services"]] == [service]


def test_a_name_stays_text(replay):
    script = machine(0).replace(" backups;", " \x1b[2J;").replace("db.service", "\x1b[2J.service")
    assert replay.table(script, "--explain").count("\\x1b[2J") >= 3 and "\x1b" not in replay.table(script, "--explain")


def test_a_throttled_holder_outside_the_traced_set_is_told_from_a_preempted_one(replay):
    def explained(throttled):
        return replay.explain("\n".join(["user-mutex gate", "0 other/holder is-untraced; victim runs", *(line for start in range(0, 1000, 100) for line in (
            f"{start} holder takes gate", f"{start + 5} victim waits gate; holder is-preempted; holder is-throttled {throttled}",
            f"{start + 95} holder releases gate; victim gets gate; victim releases gate")), "1000 end"]))
    throttled, preempted = explained(80), explained(0)
    assert (throttled["findings"][0]["cause"], preempted["findings"][0]["cause"]) == ("holder-throttled", "holder-preempted")
    assert throttled["budget"] == preempted["budget"]


def test_no_service_is_cleared_if_threads_found_no_room(replay):
    report = replay.explain(machine(2).replace("1000 end", f"999 log counter id={C.COUNT_NO_BUDGET_SLOT} value=1\n1000 end"))
    assert [each["level"] for each in report["services"]] == ["major"] + 5 * [None]


def test_the_machines_bottleneck_outranks_a_small_services(replay):
    """The large service waits for 18% of its time. With the small one, the machine does for over 20%."""
    lines = ["mutex shared", "user-mutex own"]
    for start in range(0, 1000, 100):
        lines += [f"{start} big/holder takes shared; small/keeper takes own; small/victim waits own",
                  f"{start + 1} " + "; ".join(f"big/w#{number} waits shared" for number in range(8)), f"{start + 21} holder releases shared",
                  *(f"{start + 21} w#{number} gets shared; w#{number} releases shared" for number in range(8)),
                  f"{start + 90} keeper releases own; victim gets own; victim releases own"]
    report = replay.explain("\n".join([*lines, "1000 end"]))
    assert [each["lock"]["name"] for each in report["findings"]] == ["shared", "own"]
    assert [(each["name"], each["level"]) for each in report["services"]] == [("small", "major"), ("big", "minor")]

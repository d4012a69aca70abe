"""The verdict, and the cause and the advice of each kind of finding."""
import shlex

import pytest

from reports import MS, label


def rounds(declaration, nr, period, *steps):
    """Repeats the steps, each of which is an offset into the period and a line's actions."""
    lines = [f"{number * period + offset} {actions}" for number in range(nr) for offset, actions in steps]
    return "\n".join([declaration, *lines, f"{nr * period} end"])


def long_holds(doing, kind="user-mutex", lock="cache_lock", culprit="culprit"):
    """In each of ten rounds, the victim waits for 90 ms of 100."""
    return rounds(f"{kind} {lock}", 10, 100,
                  (0, f"{culprit} takes {lock}; victim runs"),
                  (5, f"victim waits {lock} at look_up@cache.c:12; culprit {doing}"),
                  (95, f"culprit releases {lock} at rebuild; victim gets {lock}; victim releases {lock}; culprit idles"))


def short_holds(kind, lock):
    """Two threads take turns, and each holds the lock for 0.02 ms."""
    return rounds(f"{kind} {lock}\n0 victim#1 takes {lock}; victim#2 runs", 200, 0.04,
                  (0.001, f"victim#2 waits {lock}"), (0.02, f"victim#1 releases {lock}; victim#2 gets {lock}"),
                  (0.021, f"victim#1 waits {lock}"), (0.039, f"victim#2 releases {lock}; victim#1 gets {lock}"))


CONVOY = rounds("rwsem mmap_lock", 10, 100,
                (0, "culprit takes mmap_lock reads"), (1, "writer waits mmap_lock"), (2, "victim waits mmap_lock reads"),
                (90, "culprit releases mmap_lock; writer gets mmap_lock; writer releases mmap_lock; victim gets mmap_lock; "
                     "victim releases mmap_lock"))

GRACE_PERIODS = rounds("rcu period", 10, 100, (1, "victim waits period"), (91, "victim gets period"))

# The script; the first finding's lock, cause and main holder; and a phrase of its advice.
CAUSES = {
    "computing": (long_holds("runs"), "cache_lock", "long-holder", "culprit", "out of the lock"),
    "sleeping": (long_holds("sleeps"), "cache_lock", "holder-sleeps", "culprit", "Release the lock before"),
    "io": (long_holds("awaits-io"), "cache_lock", "holder-io", "culprit", "without the lock"),
    "reclaim": (long_holds("sleeps in shrink_node"), "cache_lock", "holder-reclaim", "culprit", "memory"),
    "preempted": (long_holds("is-preempted"), "cache_lock", "holder-preempted", "culprit", "priority"),
    "throttled": (long_holds("is-preempted; culprit is-throttled 80"), "cache_lock", "holder-throttled", "culprit", "cpu.max"),
    "short": (short_holds("user-mutex", "cache_lock"), "cache_lock", "short-holds", "victim", "shards"),
    "offset": (short_holds("mutex", "file.f_pos_lock"), "file.f_pos_lock", "short-holds", "victim", "pread()"),
    "pipe": (short_holds("mutex", "pipe_inode_info.mutex"), "pipe_inode_info.mutex", "short-holds", "victim", "a pipe"),
    "flock": (long_holds("sleeps", "file-lock", "run.lock", "culprit/culprit"), "file_lock", "outside-process", "culprit",
              "release it sooner"),
    "convoy": (CONVOY, "mmap_lock", "convoy", "culprit", "for writing less often"),
    "rcu": (GRACE_PERIODS, "rcu", "grace-period", None, "grace period"),
}


@pytest.mark.parametrize("name", CAUSES)
def test_each_cause(replay, name):
    script, lock, cause, holder, advice = CAUSES[name]
    report = replay.explain(script)
    [finding] = report["findings"]
    assert (report["verdict"]["level"], label(finding["lock"]), finding["cause"]) == ("major", lock, cause)
    assert [label(each["thread"]) for each in finding["holders"][:1]] == [holder] * bool(holder)
    assert advice in finding["advice"] + finding["text"]["cause"]


@pytest.mark.parametrize("doing, cause, percent", [
    ("is-preempted", "holder-preempted", 50), ("sleeps in shrink_node", "holder-reclaim", 40), ("awaits-io", "holder-io", 40),
    ("sleeps", "holder-sleeps", 50)])
def test_a_state_is_the_cause_from_a_share_of_the_hold_on(replay, doing, cause, percent):
    def cause_with(milliseconds):
        return replay.explain(rounds(
            "user-mutex gate", 10, 110, (0, "holder takes gate"), (1, f"victim waits gate; holder {doing}"),
            (1 + milliseconds, "holder runs"), (101, "holder releases gate; victim gets gate; victim releases gate")))["findings"][0]["cause"]

    assert (cause_with(percent - 1), cause_with(percent + 1)) == ("long-holder", cause)


def test_a_finding_says_all_of_it_in_words_and_in_numbers(replay):
    report = replay.explain(long_holds("sleeps at nap@cache.c:40"))
    [finding] = report["findings"]
    # The culprit sleeps or idles throughout, but for 5 ms of each round.
    assert report["verdict"]["lock_percent"] == finding["percent"] == round(100 * 900 / (1000 + 50), 2)
    assert report["verdict"]["text"] == "Locks are the bottleneck. They took 86% of the time that was not idle."
    assert (finding["wait_total_ns"], finding["type"]) == (900 * MS, "user-mutex")
    assert finding["waiters"] == [{"process": {"pid": 100, "comm": "app"}, "service": "app", "percent": 100}]
    assert [(holder["thread"]["tid"], holder["percent"]) for holder in finding["holders"]] == [(1001, 100)]
    assert finding["text"]["lock"] == "cache_lock of app, pid 100, 10 waits, p99 90.00 ms"
    assert finding["text"]["taken in"].endswith("look_up (cache.c:12)")
    assert "nap (cache.c:40)" in finding["text"]["held by"] and finding["text"]["held by"].endswith("averages 90.00 ms")


def test_it_fits_one_screen_and_its_command_digs_further(replay):
    table = replay.table(long_holds("runs"), "--explain --save saved")
    assert table.startswith("app, 2 threads, ") and len(table.splitlines()) <= 24 and max(map(len, table.splitlines())) <= 80
    assert replay.output("--explain -i saved").split("   more")[0] == table.split("   more")[0]
    command = shlex.split(replay.read("saved --explain").json["findings"][0]["command"])
    assert "rebuild" in replay.output(*command[1:])


def test_waiting_behind_a_holder_that_waits_goes_to_the_lock_at_the_end(replay):
    [finding] = replay.explain(rounds(
        "user-mutex cache_lock\nfile-lock run.lock", 10, 100,
        (0, "culprit/culprit takes run.lock; middle takes cache_lock"), (1, "middle waits run.lock; victim waits cache_lock"),
        (91, "culprit releases run.lock; middle gets run.lock; middle releases run.lock; middle releases cache_lock; "
             "victim gets cache_lock; victim releases cache_lock")))["findings"]
    assert (label(finding["lock"]), finding["cause"], finding["wait_total_ns"]) == ("file_lock", "outside-process", 1800 * MS)
    assert "cache_lock" in str(finding["text"])


def test_two_file_locks_with_other_holders_are_two_findings_the_larger_first(replay):
    findings = replay.explain("""
        file-lock a.lock b.lock
        0   one/one takes a.lock; two/two takes b.lock
        10  left/left waits a.lock; right/right waits b.lock
        110 one releases a.lock; left gets a.lock
        310 two releases b.lock; right gets b.lock
        400 end""")["findings"]
    assert [(each["lock"]["path"], label(each["waiters"][0]["process"]), label(each["holders"][0]["process"]), each["wait_total_ns"])
            for each in findings] == [("/b.lock", "right", "two", 300 * MS), ("/a.lock", "left", "one", 100 * MS)]


@pytest.mark.parametrize("waited, level, words", [
    (19.9, "none", "not the problem. They took 1.9%"), (20, "minor", "a minor cost. They took 2%"),
    (199, "minor", "a minor cost. They took 19%"), (200, "major", "a bottleneck. They took 20%"),
    (500, "major", "the bottleneck. They took 50%")])
def test_the_level_follows_the_share_of_the_time_that_was_not_idle(replay, waited, level, words):
    verdict = replay.explain(f"""
        user-mutex gate
        0    holder takes gate; holder sleeps; worker runs
        100  worker waits gate
        {100 + waited} holder releases gate; holder idles; worker gets gate
        1000 end""")["verdict"]
    assert verdict["level"] == level and verdict["text"].startswith(f"Locks are {words}")


@pytest.mark.parametrize("doing, words", [
    ("runs", "went to running"), ("is-preempted", "on the run queue"), ("awaits-io", "waiting for I/O"), ("idles", "were idle"),
    ("is-preempted; worker is-throttled 900", "throttling")])
def test_a_healthy_load_says_what_else_takes_the_time(replay, doing, words):
    report = replay.explain(f"0 worker runs\n1 worker {doing}\n1000 end")
    assert (report["verdict"]["level"], report["findings"]) == ("none", []) and words in report["verdict"]["text"]


@pytest.mark.parametrize("doing, kind, unseen", [
    ("waits word at libc.so.6|syscall pop", "futex", 900),
    ("waits word at libc.so.6|sem_wait python3|PyThread_acquire_lock_timed", "python", 900),
    ("waits word at libc.so.6|pthread_cond_wait libjvm.so|Parker::park anonymous|", "java", 900),
    ("sleeps at runtime.usleep", "go", 900),
    ("sleeps at app| sqlite3_step", "sqlite", 900),
    ("spins 500", "spinning", 500),
    ("idles; worker takes-turns 900", "turns", 900)])
def test_time_that_was_not_seen_is_not_cleared(replay, doing, kind, unseen):
    report = replay.explain(f"futex word\n0 worker runs\n100 worker {doing}\n1000 end")
    assert report["verdict"]["level"] is None and report["verdict"]["text"].startswith("Cannot tell")
    assert ([site["kind"] for site in report["unseen_sites"]], report["verdict"]["unseen_ns"]) == ([kind], unseen * MS)


@pytest.mark.parametrize("method, words", [
    ("java.util.Hashtable.get", "one lock for all"), ("java.util.Collections$SynchronizedCollection.add", "one lock for all"),
    ("java.util.concurrent.ConcurrentHashMap.compute", "share a bin"), ("java.security.SecureRandom.nextBytes", "share a SecureRandom"),
    ("java.lang.ClassLoader.loadClass", "loading a class"), ("java.util.logging.StreamHandler.publish", "logging appender"),
    ("org.apache.logging.log4j.core.appender.OutputStreamManager.writeBytes", "logging appender")])
def test_javas_well_known_locks_have_advice(replay, method, words):
    [finding] = replay.explain(f"""user-mutex gate
        1 owner takes gate; guest waits gate at java|{method} java|Shop.order
        300 owner releases gate; guest gets gate
        1000 end""")["findings"]
    assert words in str(finding["text"]) and finding["user-caller"]["function"] == "Shop.order"


def test_a_pause_is_named_and_is_neither_a_lock_nor_unseen(replay):
    verdict = replay.explain("0 worker runs\n600 worker idles; worker is-paused 300\n1000 end")["verdict"]
    assert (verdict["level"], verdict["paused_ns"], verdict["unseen_ns"]) == ("none", 300 * MS, 0)
    assert "paused for 300" in verdict["text"]


def test_waits_that_leave_their_threads_are_named_beside_other_unseen_time(replay):
    verdict = replay.explain("""futex word
        0 log threadless text=virtual-threads
        0 log threadless id=100 text=virtual-threads
        0 worker waits word at libc.so.6|syscall pop
        1000 end""")["verdict"]
    assert verdict["level"] is None and "futex sleeps" in verdict["text"] and "virtual threads" in verdict["text"]


def test_a_stopped_process_does_not_wait_for_work(replay):
    verdict = replay.explain("0 worker stops\n1000 end")["verdict"]
    assert verdict["level"] is None and "were stopped" in verdict["text"]


@pytest.mark.parametrize("start", [-10, 10], ids=["before", "during"])
@pytest.mark.parametrize("threads", [1, 32, 5000])
def test_a_wait_that_lasts_the_trace_is_a_hang(replay, threads, start):
    waiting = "; ".join(f"waiter#{number} waits gate" for number in range(threads))
    report = replay.explain(f"user-mutex gate\n-20 holder takes gate; holder sleeps; busy runs\n{start} {waiting}\n490 end")
    [finding] = report["findings"]
    assert (report["verdict"]["level"], finding["cause"], label(finding["holders"][0]["thread"])) == ("major", "hung", "holder")
    assert report["verdict"]["text"].startswith(f"There is a hang: {threads} thread")
    assert finding["wait_total_ns"] == threads * min(490, 490 - start) * MS


@pytest.mark.parametrize("sleep, level, words", [
    ("in ep_poll at lead", "none", "were idle"), ("in inet_csk_wait_for_connect at lead", "none", "were idle"),
    ("in pipe_read at lead", None, "unless this is waiting for work"), ("in ep_poll at other", None, "unless this is waiting for work")])
def test_followers_of_a_leader_that_awaits_work(replay, sleep, level, words):
    verdict = replay.explain(f"""
        user-mutex turn
        0    leader takes turn; leader sleeps {sleep}; busy runs
        1    follower waits turn at lead
        2    busy {"idles" if level else "runs"}; busy#2 {"idles" if level else "runs"}; busy#3 {"idles" if level else "runs"}
        2    busy#4 {"idles" if level else "runs"}; busy#5 {"idles" if level else "runs"}
        1000 end""")["verdict"]
    assert verdict["level"] == level and words in verdict["text"]


def test_a_hang_that_filled_its_run_is_one_in_a_merge_too(replay):
    replay.table("mutex gate\n0 holder takes gate; holder sleeps\n10 waiter waits gate\n500 end", "--explain --save hung")
    replay.table("0 other/other runs\n510 end", "--explain --save healthy")
    replay.output("merge --save both hung healthy")
    assert replay.read("both --explain").json["findings"][0]["cause"] == "hung"


def held_by_outsider(kind, lock, *site):
    return rounds(f"{kind} {lock}", 10, 100, (0, f"agent/agent takes {lock}; victim runs"), (5, f"victim waits {lock}"),
                  (95, f"agent releases {lock} at {' '.join(site)}; victim gets {lock}; victim releases {lock}; agent idles"))


def behind_sleeper(site, sleep):
    return rounds("user-mutex gate", 10, 100, (0, "culprit takes gate; victim runs"), (5, f"victim waits gate at {site}; culprit sleeps {sleep}"),
                  (95, "culprit releases gate; victim gets gate; victim releases gate; culprit idles"))


ADVICE = {
    "clear_refs": (held_by_outsider("rwsem", "mmap_lock", "clear_refs_write"),
                   "Have that monitor write to clear_refs far less often, or use DAMON or idle page tracking."),
    "inotify": (held_by_outsider("mutex", "dentry.d_lock", "fsnotify_set_children_dentry_flags"),
                "Have that process keep its watch instead of adding it again, or look up fewer missing names there."),
    "any call": (held_by_outsider("rwsem", "mmap_lock", "do_pages_move", "__x64_sys_move_pages"),
                 "Have agent call move_pages() less often, or stop it."),
    "a remedy for victims too": (held_by_outsider("rwsem", "inode.i_rwsem", "vfs_fallocate", "__x64_sys_fallocate"),
                                 "Have agent call fallocate() less often, or stop it. Use separate files, or keep long writes away from one that others need."),
    "futex buckets": (rounds("mutex futex_hash_bucket.lock", 1000, 1, (0, "waker takes futex_hash_bucket.lock; victim runs"),
                             (0.1, "victim waits futex_hash_bucket.lock"),
                             (0.9, "waker releases futex_hash_bucket.lock; victim gets futex_hash_bucket.lock; victim releases futex_hash_bucket.lock")),
                      "Contend less for the user-space lock or condition behind it. If it is many futexes, from Linux 6.17 "
                      "prctl(PR_FUTEX_HASH, PR_FUTEX_HASH_SET_SLOTS, n) gives the process more buckets."),
    "a sleep": (behind_sleeper("look_up", "at libc.so.6|recv fetch"), "Release the lock before recv()."),
    "println": (behind_sleeper("std::io::stdio::_print report", "at libc.so.6|write std::io::stdio::_print report"),
                "Print less, speed up the reader, or send the lines to one thread that has a BufWriter."),
}


@pytest.mark.parametrize("name", ADVICE)
def test_the_advice_is_for_the_culprit(replay, name):
    script, advice = ADVICE[name]
    assert replay.explain(script)["findings"][0]["advice"] == advice


@pytest.mark.parametrize("callee, advice", [
    ("localtime_r", "Convert the time once a second in each thread"), ("getpwnam_r", "getpwnam_r() takes this lock inside libc.so.6. Call it less"),
    ("pthread_mutex_lock", "Release the lock before")])
def test_a_librarys_own_lock_is_known_by_the_call_that_a_tail_call_hides(replay, callee, advice):
    script = behind_sleeper("libc.so.6|inner stamp", "").replace("sleeps \n", "sleeps\n").replace("\n", f"\n0 victim calls {callee} at stamp\n", 1)
    finding = replay.explain(script, "--save saved")["findings"][0]
    assert finding["text"]["taken in"] == f"{callee} in stamp" and finding["advice"].startswith(advice)
    assert replay.read("saved --explain").json["findings"][0]["advice"] == finding["advice"]


def test_a_filter_on_locks_is_said_not_to_change_the_verdict(replay):
    replay.table(long_holds("runs"), "--explain --save saved")
    assert "counts all locks" in replay.output("-i saved --explain -Y spinlock")
    assert "counts all locks" not in replay.output("-i saved --explain -p app")


def test_a_stack_that_breaks_off_yields_to_a_whole_one(replay):
    script = rounds("user-mutex gate", 10, 100, (0, "culprit takes gate"), (5, "early waits gate at libc.so.6|__lll_lock_wait ..."),
                    (60, "late waits gate at libc.so.6|__lll_lock_wait look_up"),
                    (95, "culprit releases gate; early gets gate; early releases gate; late gets gate; late releases gate"))
    assert replay.explain(script)["findings"][0]["user-caller"]["function"] == "look_up"


def test_the_outsider_is_the_process_that_holds_most_not_the_thread(replay):
    turns = [(10 * number, f"agent/agent#{number} takes mmap_lock; victim waits mmap_lock") for number in range(8)]
    ends = [(10 * number + 9, f"agent#{number} releases mmap_lock at __x64_sys_move_pages; victim gets mmap_lock; victim releases mmap_lock")
            for number in range(8)]
    script = rounds("rwsem mmap_lock", 10, 100, *sorted(turns + ends), (80, "sibling takes mmap_lock; victim waits mmap_lock"),
                    (99, "sibling releases mmap_lock at __x64_sys_mmap; victim gets mmap_lock; victim releases mmap_lock"))
    [finding] = replay.explain(script)["findings"]
    assert finding["holders"][0]["thread"]["comm"] == "sibling" and finding["advice"].startswith("Have agent call move_pages()")

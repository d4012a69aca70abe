"""The HTML report, driven in Chromium."""
import re

import pytest
from selenium.webdriver import Keys

from reports import label
from samples import PROFILE, STALL, edited, output, read, waits_by_second
from script import event_log_of


@pytest.fixture
def page(browser, tmp_path):
    """Opens the report that lockstat writes with these arguments. Returns a function that finds its elements."""
    def load(*arguments):
        output(*arguments, "--output", tmp_path / "report.html")
        browser.get((tmp_path / "report.html").as_uri())
        return lambda selector: browser.find_elements("css selector", selector)
    yield load
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []


def named(elements, text):
    return next(element for element in elements if element.text.startswith(text))


def test_the_summary_and_the_sections_are_there(page):
    find, report = page("-i", PROFILE), read(PROFILE)
    assert [part.get_attribute("id") for part in find("section") if part.get_attribute("id") != "spinning"] \
        == ["findings", "flame", "waits", "holders", "slowest", "blocked", "terms", "debug"]
    summary = find("#summary")[0].text
    assert re.search(rf"\b{report.count()} waits", summary)
    assert "held by third" in find("#holders")[0].text


def test_tables_sort_regroup_and_open_to_a_histogram(page):
    find, report = page("-i", PROFILE), read(PROFILE)

    def column():
        return [int(cell.text.split()[0]) for cell in find("#waits td:nth-child(5)")]
    by_time = column()
    named(find("#waits th button"), "Waits").click()
    counts = column()
    assert counts != by_time
    assert counts == sorted((row["contended"] for row in report.rows), reverse=True)[:12]
    find("#waits tbody tr")[0].click()
    assert sum(int(cell.text) for cell in find(".histogram span:nth-child(3n+2)")) == counts[0]
    named(find("#waits th button"), "Waits").click()
    assert column()[0] == 1
    named(find("#waits header button"), "Lock name").click()
    assert "raw_lock" in [cell.text for cell in find("#waits td:first-child")]


def test_the_flame_graph_zooms_and_searches(page):
    find, report = page("-i", PROFILE), read(PROFILE)
    share = report.share(caller="wait_raw")

    def width():
        return named(find(".flame button"), "wait_raw").size["width"] / find(".flame")[0].size["width"]
    assert width() == pytest.approx(share, abs=0.01)
    find("#flame input")[0].send_keys("raw_lock")
    assert len(find(".flame .found")) == 1 and f"{100 * share:.1f}%" in find(".status")[0].text
    named(find(".flame button"), "wait_raw").click()
    assert width() == pytest.approx(1, abs=0.01)
    named(find("#flame p button"), "Zoom out").click()
    assert width() == pytest.approx(share, abs=0.01)


def test_a_name_stays_text(page, tmp_path):
    name = "</script><img src=x><!--<script>"
    find = page("-i", edited(tmp_path / "odd", f"update tasks set comm = '{name}'; "
                                               f"update runs set host = '{name}'"))
    assert name in find("#holders")[0].text and not find("img") and find("#debug")


def test_a_diff_has_its_view(page, tmp_path):
    after = edited(tmp_path / "after", "update runs set duration_ns = duration_ns / 2;"
                                       "update frames set function = 'x' where function = 'wait_raw'")
    find = page("diff", PROFILE, after)
    assert "+100.0%" in find("#summary")[0].text
    assert "gone" in named(find("#diff tbody tr"), "wait_raw").text
    assert "new" in named(find("#diff tbody tr"), "x [lockstage]").text


def test_a_profile_without_waits_has_a_page_too(page):
    find = page("-i", PROFILE, "-Y", "rt-mutex", "-p", "nobody")
    assert "No waits." in find("#waits")[0].text and find(".headline")[0].text == \
        "No wait that passes the filters was seen. Only these types of lock were looked at: rt-mutex."
    assert re.search(r"Traced with .*\nShown with .* -Y rt-mutex -p nobody", find("#commands")[0].text)


@pytest.mark.parametrize("order", ["wait_total", "contended", "wait_min"])
def test_the_tiles_are_of_the_first_finding_whatever_the_order(page, order):
    find = page("-i", PROFILE, "-k", order)
    finding = next(each for each in read(PROFILE, "--explain").json["findings"] if each["lock"])
    held = read(PROFILE, "-o", "-L", label(finding["lock"]))
    tiles = dict(tile.text.split("\n")[:2] for tile in find(".tile"))
    assert tiles["Worst lock"] == label(finding["lock"]) and label(finding["lock"]) in find("#findings")[0].text
    assert tiles["Its main holder"].split(" (")[0] in held.labels("holder")


def test_a_lock_opens_to_its_holders_and_every_row_to_its_stacks(page):
    find = page("-i", PROFILE)
    for view in find("#waits header button"):
        view.click()
        row = find("#waits tbody tr")[0]
        assert row.get_attribute("aria-expanded") == "false"
        row.click()
        assert "+0x" in find("#waits .stacks pre")[0].text
        assert "%" in find("#waits .holders")[0].text
        if view.text == "Lock name":
            holder = read(PROFILE, "-o", "-L", find("#waits td")[0].text).rows[0]["holder"]
            assert holder["comm"] in find("#waits .holders")[0].text
    find("#holders tbody tr")[0].click()
    assert find("#holders .locks div")


def test_the_keyboard_passes_through_a_row(page, browser):
    rows = page("-i", PROFILE)("#waits tbody tr")
    rows[0].send_keys(Keys.TAB)
    assert browser.switch_to.active_element == rows[1]
    copy = "return arguments[0].dispatchEvent(new KeyboardEvent('keydown', {key: 'c', ctrlKey: true, cancelable: true}))"
    assert browser.execute_script(copy, rows[1])
    rows[1].send_keys(Keys.ENTER)
    assert rows[1].get_attribute("aria-expanded") == "true"


@pytest.mark.parametrize("pasted", [" wait_raw ", "wait_raw+0x15e", "wait_raw+0x15e [lockstage]", "raw_\u200block"])
def test_a_pasted_name_is_found(page, browser, pasted):
    find = page("-i", PROFILE)
    find("#flame input")[0].send_keys(pasted)
    assert find(".flame .found") and "\u200b" not in browser.execute_script("return document.body.innerText")


def test_switching_views_keeps_search_and_order(page):
    find = page("-i", PROFILE)
    find("#flame input")[0].send_keys("raw_lock")
    named(find("#waits th button"), "Waits").click()
    for part in "#flame", "#waits":
        for button in find(f"{part} header button")[1::-1]:
            button.click()
    assert find(".flame .found") and find("#waits th[aria-sort]")


def test_on_a_phone_every_figure_is_on_the_screen(page, browser):
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": True})
    try:
        page("diff", PROFILE, PROFILE)("#waits tbody tr")[0].click()
        assert browser.execute_script("""return [...document.querySelectorAll('td, .tile, dd, pre')].filter(
            (each) => each.getBoundingClientRect().right > 390 || each.scrollWidth > each.clientWidth + 1).length""") == 0
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_words_and_counters_are_explained(page):
    find = page("-i", PROFILE)
    assert {"runnable", "handover", "observed"} <= {term.text for term in find("#terms dt")}
    assert len(find(".counters small")) > 20 and all(text.text for text in find(".counters small"))
    assert {"Which", "Why"} <= {heading.text for heading in find("#slowest th")}


def test_sampled_spinning_has_a_tile_and_shows_in_its_callers_row(page, tmp_path):
    find = page("-i", edited(tmp_path / "spun", "delete from spinning; insert into spinning select s.stack, 230, 2300000000, s.type "
                             "from waits w join subjects s on s.id = w.subject order by total_ns desc limit 1"))
    assert "about 2.30 s" in find("#summary")[0].text
    for row in find("#waits tbody tr"):
        row.click()
    assert "about 2.30 s of untraced spinning" in find("#waits")[0].text


def test_a_diff_has_locks_distinct_headings_and_says_what_it_leaves_out(page, tmp_path):
    after = edited(tmp_path / "after", "update frames set function = 'x' where function = 'wait_raw'")
    find = page("diff", PROFILE, after, "-E", 3)
    headings = [heading.text for heading in find("#diff th")]
    assert "Lock" in headings and len(set(headings)) == len(headings)
    assert re.search(r"-E has left 3 of \d+ rows", find("#diff")[0].text)
    for choice, callers in ("New", ["x"]), ("Gone", ["wait_raw"]), ("Worse", []), ("Better", []):
        named(find("#diff header button"), choice).click()
        assert [row.text.split()[0] for row in find("#diff tbody tr")] == callers


def test_the_timeline_has_each_second_and_marks_the_slowest_waits(page, tmp_path):
    path = waits_by_second(tmp_path / "recording", [100, 0, 800, 400])
    find = page("-f", "-i", path, "--by", "type", "--slowest", 2)
    chart = find(".timeline")[0].rect
    heights = [sum(part.size["height"] for part in bar.find_elements("css selector", "i")) for bar in find(".bar")]
    assert [height / chart["height"] for height in heights] == pytest.approx([1 / 8, 0, 1, 1 / 2], abs=0.02)
    marks = [((mark.rect["x"] - chart["x"]) / chart["width"], mark.rect["width"] / chart["width"])
             for mark in find(".lane button")]
    assert marks == [pytest.approx(each, abs=0.01) for each in ((0.5, 0.2), (0.75, 0.1))]
    find(".lane button")[0].click()
    assert "waited 800.00 ms" in find("#timeline .status")[0].text
    find(".bar")[3].click()
    assert find("#timeline .status")[0].text.startswith("3.00 s to 4.00 s")
    assert "cannot be applied" in page("-f", "-i", path, "--by", "type", "--tid", 7)("#timeline")[0].text


def test_the_timeline_shows_a_stall_while_it_lasts(page):
    """Two threads wait from 1.2 s on, for 1.6 s."""
    find = page("-i", STALL)
    heights = [sum(part.size["height"] for part in bar.find_elements("css selector", "i")) for bar in find(".bar")]
    assert heights[1] > 0.6 * heights[2] > 0


def test_a_wait_that_is_open_at_the_end_of_a_run_takes_nothing_from_the_next(page, tmp_path):
    output("merge", "--from", "1s", "--to", "2s", "--save", tmp_path / "twice", STALL, STALL)
    heights = [sum(part.size["height"] for part in bar.find_elements("css selector", "i"))
               for bar in page("-i", tmp_path / "twice")(".bar")]
    assert heights[0] and heights == 2 * heights[:len(heights) // 2]


def test_an_empty_timeline_invents_no_waiting(page, tmp_path):
    find = page("-f", "-i", waits_by_second(tmp_path / "recording", [10, 20, 30]), "--by", "type", "-Y", "semaphore")
    assert find("#timeline")[0].text == "Timeline\nNo waits."


def test_a_search_for_an_unnamed_address_does_not_match_its_whole_module(page, tmp_path):
    find = page("-i", edited(tmp_path / "unnamed", "update frames set function = null where function = 'wait_raw'"))
    address = next(box.get_attribute("title").split()[0] for box in find(".flame button") if box.get_attribute("title").startswith("0x"))
    find("#flame input")[0].send_keys(f"lockstage+{address}")
    assert {box.get_attribute("title").split(":")[0] for box in find(".flame .found")} == {f"{address} [lockstage]"}


@pytest.mark.parametrize("wait_type, claims", [("mutex", 1), ("rwsem:W", 0)])
def test_untraced_spinning_belongs_to_one_row_of_its_type(page, tmp_path, wait_type, claims):
    """A day of spinning, in a function that waits for a mutex."""
    find = page("-i", edited(tmp_path / "spun", f"""
        delete from spinning; insert into spinning select k.id, 99, 86400000000000, t.id from stacks k, frames f, lock_types t
        where f.id = k.caller and f.function = 'n_tty_read' and t.name = '{wait_type}' limit 1"""))
    for view in "Caller", "Lock name":
        named(find("#waits header button"), view).click()
        for row in find("#waits tbody tr"):
            row.click()
        text = find("#waits")[0].text
        assert text.count("about 24.00 h of untraced spinning") == claims and "spinning 0 ns" not in text
    tile = r"Worst lock\n.*\n[\d.]+ m?s waited, and about 24.00 h of untraced spinning"
    assert len(re.findall(tile, find("#summary")[0].text)) == claims


def test_a_search_holds_for_both_graphs_and_takes_the_names_of_findings(page, tmp_path):
    find = page("-i", edited(tmp_path / "lines", "insert into source_lines select id, 0, function, '/src/app.c', 46 from frames where function = 'wait_raw'"))

    def search(text):
        find("#flame input")[0].send_keys(Keys.CONTROL, "a")
        find("#flame input")[0].send_keys(text)
        return find("#flame .status")[0].text
    assert search("app.c:46") == search("wait_raw (app.c:46)") == search("wait_raw") != search("app.c:4")
    assert search("nonsense") == "Not found in this graph."
    assert search("third (tid 7 of pid 5)") == "Not found in this graph, but in that of the holders."
    named(find("#flame header button"), "Holders").click()
    assert [box.get_attribute("title").split(":")[0] for box in find(".flame .found")] == ["third"]
    assert re.match(r"Found in [\d.]+ m?s, [\d.]+% of", find("#flame .status")[0].text)


def test_a_small_caller_is_found_with_its_time(page, tmp_path):
    find = page("-i", edited(tmp_path / "small", """update waits set total_ns = total_ns * 100000 where subject not in (select s.id from subjects s
        join stacks k on k.id = s.stack join frames f on f.id = k.caller where f.function = 'wait_raw')"""))
    find("#flame input")[0].send_keys("wait_raw")
    assert re.fullmatch(r"Found in [\d.]+ m?s, under 0.1% of the waiting.", find("#flame .status")[0].text)


def test_handover_has_its_name_and_the_holders_count_is_explained(page):
    find = page("-i", STALL)
    named(find("#flame header button"), "Holders").click()
    find("#flame input")[0].send_keys("[handover]")
    assert find("#flame .status")[0].text.startswith("Found in") and "once for each holder" in find("#holders")[0].text


def test_the_keyboard_keeps_its_place(page, browser):
    find = page("-i", PROFILE)
    box = named(find(".flame button"), "wait_raw")
    box.send_keys(Keys.ENTER)
    assert browser.switch_to.active_element.text.startswith("wait_raw")
    assert re.match(r"wait_raw.*: [\d.]+ m?s, ", find("#flame .status")[0].text)


def test_a_mark_leads_to_its_wait_and_the_legend_counts_the_marks(page, browser, tmp_path):
    find = page("-f", "-i", waits_by_second(tmp_path / "recording", range(10, 600, 10)), "--by", "type", "--slowest", 59)
    marks = find(".lane button")
    assert f"{len(marks)} of the 59 slowest waits" in find("#timeline")[0].text
    length = re.search(r"waited (\S+ ms)", marks[-1].get_attribute("aria-label"))[1]
    marks[-1].click()
    row = browser.switch_to.active_element
    assert row in find("#slowest tr") and length in row.text and row.get_attribute("aria-expanded") == "true"


def test_a_diff_compares_in_its_headline_fits_the_window_and_puts_worse_rows_first(page, browser, tmp_path):
    after = edited(tmp_path / "after", """update runs set duration_ns = duration_ns / 2;
        update frames set function = 'a_new_function_with_a_long_name_' || function where function != 'wait_raw'""")
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {"width": 1280, "height": 800, "deviceScaleFactor": 1, "mobile": False})
    try:
        find = page("diff", PROFILE, after)
        assert re.match(r"Waiting for locks rose from .* to .* a second, most of all in \w", find(".headline")[0].text)
        assert find("#diff tbody tr")[0].text.startswith("wait_raw")
        assert browser.execute_script("const box = document.querySelector('#diff .scroll'); return box.scrollWidth <= box.clientWidth")
        assert browser.execute_script("""return [...document.querySelectorAll('#diff td.name')].flatMap((cell) => [...cell.childNodes])
            .filter((node) => /^\\w{1,44}$/.test(node.data ?? '')).every((node) => {
                const range = new Range(); range.selectNode(node); return range.getClientRects().length === 1; })""")
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def scripted(tmp_path, name, script, host="host"):
    """Saves the profile of a script of tests/replay."""
    (tmp_path / "log").write_text(event_log_of(script).replace("host=host", f"host={host}"))
    output("--debug", f"replay={tmp_path}/log", "--explain", "--slowest", 5, "--save", tmp_path / name)
    return tmp_path / name


def test_each_of_over_500_rows_opens_to_its_stack_and_holder(page, browser, tmp_path):
    script = ["mutex gate", *(line for number in range(600) for line in (
        f"{number} holder takes gate", f"{number + 0.1} w#{number} waits gate at caller{number}",
        f"{number + 0.2 + number / 1000} holder releases gate; w#{number} gets gate; w#{number} releases gate; w#{number} exits")), "601 end"]
    find = page("-i", scripted(tmp_path, "many", "\n".join(script)))
    for view in "Caller", "Thread":
        named(find("#waits header button"), view).click()
        named(find("#waits p button"), "Show all 500").send_keys(Keys.ENTER)
        row = find("#waits tbody tr")[12]
        assert browser.switch_to.active_element == row
        for is_open in "true", "false":
            row.send_keys(Keys.SPACE)
            assert row.get_attribute("aria-expanded") == is_open
        assert "first 500 of 600 rows" in find("#waits")[0].get_property("innerText")
        find("#waits tbody tr")[-1].click()
        assert "caller100+" in find("#waits .stacks")[0].text and "holder (" in find("#waits .holders")[0].text


def test_a_deadlock_and_blocked_tasks_on_several_hosts(page, tmp_path):
    script = """user-mutex left right
        0 one takes left; two takes right; one waits right at first; two waits left at second
        1000 end"""
    output("merge", "--save", tmp_path / "both", *(scripted(tmp_path, host, script, host) for host in ("north", "south")))
    find = page("-i", tmp_path / "both")
    assert "deadlock" in find(".headline")[0].text and "north, south" in find("main > p")[0].text
    assert len(find("#deadlocks table")) == 2 and len(find("#blocked tbody tr")) == 4
    find("#deadlocks tbody tr")[0].send_keys(Keys.SPACE)
    assert re.search("first|second", find("#deadlocks pre")[0].text)
    assert "Host" in [button.text for button in find("#waits header button")]


def test_gain_services_idle_sites_and_methods(page, tmp_path):
    script = ["user-mutex gate", "0 victim joins /db.service; web/web joins /web.service; web/spare idles at libc.so.6|pthread_cond_wait take_job",
              *(line for start in range(0, 1000, 100) for line in (
                  f"{start} holder takes gate", f"{start + 1} victim waits gate at java|Cart.add@Cart.java:12",
                  f"{start + 51} holder releases gate; victim gets gate; victim releases gate")),
              "1000 log cpu_time value=8000000000", "1000 log idle_time value=4000000000", "1000 end"]
    find = page("-i", scripted(tmp_path, "services", "\n".join(script)))
    assert "could give up to 2.0 times" in find("#findings")[0].text and "up to 2.0 times" in find("#summary")[0].text
    assert "db.service: locks took 50%" in find("#services")[0].text and "web.service not the problem" in find("#services")[0].text
    assert "take_job 1" in find("#idle")[0].text
    named(find("#waits header button"), "Service").click()
    find("#waits tbody tr")[0].click()
    assert "db.service" in find("#waits td")[0].text and "Cart.add (Cart.java:12)" in find("#waits .stacks")[0].text

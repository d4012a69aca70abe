"""The HTML report, driven in Chromium."""
import re

import pytest

from reports import label
from samples import PROFILE, edited, output, read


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
        == ["flame", "waits", "holders", "slowest", "blocked", "debug"]
    summary = find("#summary")[0].text
    assert re.search(rf"\b{report.count()} waits", summary) and label(report.rows[0]["caller"]) in summary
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
    assert "No waits." in page("-i", PROFILE, "-Y", "rt-mutex")("#waits")[0].text

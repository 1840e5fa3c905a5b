from pathlib import Path

import pytest

from haulsense.comparison import charts
from tests.comparison.builders import run_compare, write_bundle

MARKUP = "<img src=x onerror=document.title=1>&amp;$logs"
# The x coordinates at which the first chart's line for one side changes its level.
STEP_SCRIPT = """
const commands = document.querySelector(`svg .${arguments[0]}`).getAttribute("d");
const points = commands.match(/\\d+ \\d+/g).map((p) => p.split(" "));
return points.filter(([, y], i) => i && y !== points[i - 1][1]).map(([x]) => Number(x));
"""


def test_report_overlays_both_outputs_and_escapes_names(browser, capsys, logs):
    Path("logs/spin.log").rename(f"logs/{MARKUP}")
    Path("logs/<b>").write_text("no frames\n")
    run_compare(capsys, "logs", "--bundle", write_bundle("<b>.hsb", hold_s=2.25), "--report", "r.html")
    browser.get(Path("r.html").absolute().as_uri())
    assert browser.get_log("browser") == []
    assert browser.title == "haulsense compare: error"
    text = browser.find_element("tag name", "body").text
    assert all(expected in text for expected in (MARKUP, "<b>.hsb", "not a CAN log", "warning longer by 2 s"))
    assert browser.find_elements("css selector", "img, script, section b, dl b") == []

    baseline_xs, candidate_xs = (
        browser.execute_script(STEP_SCRIPT, side) for side in ("baseline", "candidate")
    )
    one_s, two_s = (
        int(tick.get_attribute("x")) for tick in browser.find_elements("css selector", "svg .time")[1:3]
    )
    assert baseline_xs[0] == candidate_xs[0]
    assert candidate_xs[-1] - baseline_xs[-1] == pytest.approx(2 * (two_s - one_s), abs=3)
    chart = browser.find_element("tag name", "svg")
    assert chart.is_displayed()
    browser.find_element("tag name", "summary").click()
    assert not chart.is_displayed()


def test_report_lists_every_difference_and_limits_the_charts(capsys, references, monkeypatch):
    monkeypatch.setattr(charts, "MAX_CHARTS", 1)
    candidate = write_bundle("b.hsb", {"first_answer_m": 10_000.0}, hold_s=2.25)
    _, result = run_compare(
        capsys, "logs", "--reference", "references", "--bundle", candidate, "--report", "r.html"
    )
    page = Path("r.html").read_text()
    assert sum(total["count"] for total in result["totals"].values()) == page.count('class="row"') == 3
    assert page.count("<svg") == 1
    assert "warning longer" in page[page.index("<details") : page.index("<svg")]

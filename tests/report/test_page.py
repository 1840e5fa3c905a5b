import random

from selenium.webdriver.support.ui import WebDriverWait

from haulsense import Replay, open_engine, replay_frames, replay_log
from haulsense.decisions import AdhesionReport, Cause, Cycle, Decision, DrivingReport, Mode, Status, Wheel
from haulsense.logs.writer import write_log
from haulsense.records.drive_monitor import DriveMonitor
from haulsense.replay.summary import build_summary
from haulsense.replay.trace import Trace
from tests.logs.builders import build_truck_frames
from tests.replay.builders import build_drive, drop_messages

MARKUP = "<img src=x onerror=document.title=1>&amp;$title"
TIME_RANGE_SCRIPT = "return timeline.layout.xaxis.range"


def load_report(browser, path):
    browser.get(path.as_uri())
    WebDriverWait(browser, 120, 0.1).until(
        lambda _: browser.execute_script("return document.body.dataset.rendered")
    )
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []


def test_report_zooms_to_clicked_warning_and_escapes_names(browser, tmp_path):
    write_log(tmp_path / MARKUP, build_truck_frames(40), channel="</script><b>")
    result = replay_log(tmp_path / MARKUP)
    result.write_report(tmp_path / "r.html")
    load_report(browser, tmp_path / "r.html")
    assert browser.title == f"{MARKUP} - haulsense"
    text = browser.find_element("tag name", "body").text
    assert all(expected in text for expected in (MARKUP, "channel </script><b>", "rear_left_kmh", "Mass"))
    assert browser.find_elements("css selector", "img, b") == []
    assert len(browser.find_elements("css selector", "#timeline path.js-line")) >= 6
    assert browser.execute_script(TIME_RANGE_SCRIPT)[1] > 39
    browser.find_element("css selector", "#warnings tbody tr").click()
    from_s, to_s = browser.execute_script(TIME_RANGE_SCRIPT)
    assert 5 < from_s < result.summary.warnings[0].start_s < to_s < 20


def test_report_renders_without_truck_signals(browser, tmp_path):
    (tmp_path / "car.log").write_text("(1.0) can0 123#00\n")
    replay_log(tmp_path / "car.log").write_report(tmp_path / "r.html")
    load_report(browser, tmp_path / "r.html")
    assert "no truck signals" in browser.find_element("id", "summary").text


def test_report_shows_gaps_and_rejections_and_plots_no_missing_value(browser, tmp_path):
    frames = drop_messages(build_drive(40, brake_stuck_s=(2, 9)), ["HRW"], 20)
    replay_frames(drop_messages(frames, ["EEC1"], 12)).write_report(tmp_path / "r.html")
    load_report(browser, tmp_path / "r.html")
    assert "brake_switch (CCVS1) from 0x00" in browser.find_element("id", "summary").text
    assert "of the moving time" in browser.find_element("id", "warnings").text
    get_trace_script = "return timeline.data.find((trace) => trace.name === arguments[0])[arguments[1]]"
    assert set(browser.execute_script(get_trace_script, "slip", "y")[210:]) == {None}
    assert max(filter(None, browser.execute_script(get_trace_script, "not available", "x"))) > 39
    friction_times_s = browser.execute_script("return friction.data.flatMap((trace) => trace.customdata)")
    assert max(friction_times_s, default=0) < 13


def test_ten_hour_report_is_under_10_mb_and_keeps_all_warnings(browser, tmp_path):
    next_random, monitor, trace = random.Random(1).random, DriveMonitor(open_engine()), Trace()
    for start_s in range(0, 36_000, 20):
        driving, batch = DrivingReport(Cycle(start_s // 500 % 4), Mode.REGIONAL, 0.9, 90 * next_random()), []
        for step in range(1, 201):
            status = Status.SYMPTOM if step == 77 else Status.NORMAL
            values = (
                next_random(),
                next_random(),
                next_random(),
                1.0,
                (90 * next_random(), 90 * next_random(), 90 * next_random(), 90 * next_random()),
            )
            report = AdhesionReport(status, Wheel.REAR_LEFT, Cause.DRIVE, *values)
            batch.append(Decision(start_s + step / 10, report, driving))
        trace.add_decisions(batch, monitor.timeline.add_decisions(batch, 0.0, 0.0))
    summary = build_summary("Ten hours", None, monitor, 396_000, 36_000)
    Replay(summary, trace, []).write_report(tmp_path / "r.html")
    assert (tmp_path / "r.html").stat().st_size < 10_000_000
    load_report(browser, tmp_path / "r.html")
    assert browser.execute_script("return warnings.tBodies[0].rows.length") == 1800
    assert (
        browser.execute_script("return timeline.data.find((t) => t.name === 'symptom').x.length") == 5 * 1800
    )

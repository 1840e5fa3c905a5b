import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.support.ui import Select

from tests.cli.runner import invoke_cli
from tests.fleet.builders import build_record, build_warning, encode_lines
from tests.report.test_page import MARKUP, load_report

TRUCK = f"</script>{MARKUP}"
RECORDS = [
    *(build_warning(truck, status="serious fault") for truck in "abc"),
    *(build_warning(TRUCK, 5000 * index, -86_400) for index in (1, 2, 3)),
    build_record("health", "a", healthy=False, faults=["<b>fault</b>"]),
]
PIXEL_SCRIPT = """
    const [x, y] = spotMap.getPixel(spotMap.spots[0]);
    return [...spotMap.canvas.getContext("2d").getImageData(x, y - 9, 1, 1).data];
"""


@pytest.fixture
def open_page(browser, tmp_path, capsys):
    def open_records(records):
        (tmp_path / "a.jsonl").write_text(encode_lines(records))
        invoke_cli(capsys, "fleet", tmp_path / "a.jsonl", "--report", tmp_path / "a.html")
        load_report(browser, tmp_path / "a.html")
        return lambda selector: browser.find_element("css selector", selector)

    return open_records


def test_page_draws_selects_and_filters_spots_and_escapes_text(browser, open_page):
    find_element = open_page(RECORDS)
    assert browser.execute_script(PIXEL_SCRIPT) == [0xC0, 0x18, 0x2B, 255]
    assert "a, b, c" in find_element("#details").text
    assert all(text in find_element("#trucks").text for text in (TRUCK, "<b>fault</b>", "alone at 3 of 3"))
    x_px, y_px = browser.execute_script("return spotMap.getPixel(spotMap.spots[1])")
    canvas = find_element("#map")
    offsets_px = x_px - canvas.size["width"] / 2, y_px - canvas.size["height"] / 2
    ActionChains(browser).move_to_element_with_offset(canvas, *offsets_px).click().perform()
    assert f"{TRUCK} (likely sensor fault)" in find_element("#details").text
    find_element("#spots tbody tr").click()
    assert "a, b, c" in find_element("#details").text
    Select(find_element("#truck")).select_by_index(1)
    assert len(browser.find_elements("css selector", "#spots tbody tr")) == 3
    Select(find_element("#period")).select_by_value("12")
    assert find_element("#spots").text == "No spot matches the filters."
    assert (browser.find_elements("css selector", "img, b"), browser.get_log("browser")) == ([], [])


def test_page_fits_a_phone(browser, open_page):
    metrics = {"width": 360, "height": 740, "deviceScaleFactor": 2, "mobile": True}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    try:
        open_page(RECORDS)
        assert browser.execute_script("return document.documentElement.scrollWidth") == 360
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_page_without_positions_says_so(open_page):
    find_element = open_page([build_record("warning", latitude=None, longitude=None)])
    assert find_element("#spots").text == "No warning has a position."
    assert "omit 1 warning without a position" in find_element("#summary").text

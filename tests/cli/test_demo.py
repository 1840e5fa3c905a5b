import base64
import gzip
import json
import re

from tests.cli.runner import invoke_cli


def read_page_content(path):
    return json.loads(gzip.decompress(base64.b64decode(re.search('gzip">(.*?)<', path.read_text())[1])))


def test_demo_reports_every_mode_and_warns_only_on_snow(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exit_code, stdout, _ = invoke_cli(capsys, "demo", "--json")
    summary = json.loads(stdout)
    assert exit_code == 0
    assert {"city", "regional", "highway", "low grip"} <= summary["mode_s"].keys()
    assert min(warning["start_s"] for warning in summary["warnings"]) > 750
    assert (tmp_path / "haulsense-demo.html").stat().st_size > 100_000
    content = read_page_content(tmp_path / "haulsense-demo-fleet.html")
    assert content["spots"][0]["truck_count"] == 4
    assert {spot["trucks"][0] for spot in content["spots"] if spot["likely_sensor_fault"]} == {"truck-107"}

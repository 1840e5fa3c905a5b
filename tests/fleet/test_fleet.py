import gzip
import json
import math
import random
from pathlib import Path

import numpy as np
import pytest

from haulsense.fleet.clustering import MAX_GAP_S, RADIUS_M, assign_clusters, compute_points_m
from haulsense.fleet.warning_table import ROW_TYPE
from tests.cli.runner import invoke_cli
from tests.fleet.builders import build_record, build_warning, encode_lines

RECORDS = [
    *(
        build_warning(truck, north_m, 600 * index)
        for index, (truck, north_m) in enumerate(zip("abca", (0, 90, 40, 70), strict=True))
    ),
    build_record(
        "trip",
        "a",
        releases=[{"release": 1, "distance_km": 40, "warning_count": 2}, {"release": 2, "distance_km": 10}],
    ),
    build_record("trip", "b", releases=[{"release": 2, "distance_km": 50, "warning_count": 1}]),
    build_record("trip", "fms", available_share=0),
    build_record("health", "a", 0),
    build_record("health", "a", 7200, healthy=False, faults=["wheel speeds missing"], release=2),
]


@pytest.fixture
def run_fleet(tmp_path, monkeypatch, capsys):
    def run(content, *options):
        Path("a.jsonl").write_bytes(content if isinstance(content, bytes) else encode_lines(content).encode())
        exit_status, stdout, stderr = invoke_cli(capsys, "fleet", *(options or ["a.jsonl"]), "--json")
        assert (exit_status, stderr) == (0, "")
        return json.loads(stdout)

    monkeypatch.chdir(tmp_path)
    return run


def test_trucks_releases_and_spot(run_fleet):
    result = run_fleet(RECORDS, "a.jsonl", "--geojson", "a.geojson")
    truck = result["trucks"][0]
    assert (truck["distance_km"], truck["cycle_shares"]) == (50, {"urban": 0.2, "expressway": 0.8})
    assert (truck["faults"], truck["release"]) == (["wheel speeds missing"], 2)
    assert truck["last_contact"] == "2027-01-15T10:00:00Z"
    assert [each["warnings_per_1000_km"] for each in result["trucks"]] == [40, 20, None, None]
    assert [list(each.values()) for each in result["releases"]] == [[1, 1, 40, 2, 50], [2, 2, 60, 1, 16.67]]
    (feature,) = json.loads(Path("a.geojson").read_text())["features"]
    assert feature["geometry"] == {"type": "Point", "coordinates": [10, 60.00045]}
    assert (feature["properties"]["truck_count"], feature["properties"]["warning_count"]) == (3, 4)


def test_order_duplicates_and_directories_have_no_effect(run_fleet):
    expected = run_fleet(RECORDS)
    Path("old").mkdir()
    truncated_trip = RECORDS[4] | {"truncated": True, "distance_km": 3}
    Path("old/b.gz").write_bytes(gzip.compress(encode_lines(RECORDS).encode()))
    for _ in range(2):  # the second run finds the first one's outputs in the directory
        result = run_fleet(
            [truncated_trip, *RECORDS[::-2]], ".", "--report", "a.html", "--geojson", "a.geojson"
        )
        assert result == expected | {"input": expected["input"] | {"duplicate_count": 6}}


@pytest.mark.parametrize(
    "format_line",
    [
        lambda line: f"haulsense/a/warning {line}\n",
        lambda line: json.dumps({"topic": "haulsense/a/warning", "payload": line}) + "\n",
        lambda line: json.dumps({"topic": "haulsense/a/warning", "payload": json.loads(line)}) + "\n",
        lambda line: f"\ufeff{line}\r\n\r\n",
        lambda line: line,
    ],
    ids=["-v", "-F %j", "-F %J", "Windows", "no line break"],
)
def test_line_formats_are_equivalent(run_fleet, format_line):
    content = "".join(map(format_line, encode_lines(RECORDS).splitlines())).encode()
    assert run_fleet(content) == run_fleet(RECORDS)


def test_invalid_lines_are_reported_and_the_rest_is_read(run_fleet):
    partial_line = encode_lines([build_record("trip")])[:90]
    invalid_records = [build_record("warning", latitude=91), build_record("trip", distance_km=-1), [1]]
    text = partial_line + encode_lines([*RECORDS, *invalid_records]) + partial_line
    result = run_fleet(text.encode())
    assert result | {"input": None} == run_fleet(RECORDS) | {"input": None}
    assert result["input"]["skipped_line_count"] == 5
    assert "1 truncated line (line 13" in result["input"]["notes"][1]


@pytest.mark.parametrize(
    ("content", "expected_text"),
    [
        ("", "no records"),
        ("(1.0) can0 123#00\n", "line 1"),
        (encode_lines([build_record("trip", version=2)]), "upgrade"),
    ],
    ids=["empty", "log", "later version"],
)
def test_unusable_input_is_an_error(tmp_path, capsys, content, expected_text):
    (tmp_path / "a").write_text(content)
    exit_status, stdout, stderr = invoke_cli(capsys, "fleet", tmp_path)
    assert (exit_status, stdout, stderr.count("\n"), expected_text in stderr) == (2, "", 1, True)


def test_unknown_kind_is_reported(run_fleet):
    records = [build_record("mode"), build_warning("a") | {"kind": "Warning"}]
    assert run_fleet(records)["input"]["notes"] == ["ignored 1 record of an unknown kind"]


def test_record_file_in_input_directory_is_not_overwritten(run_fleet, capsys):
    run_fleet(RECORDS)
    assert "already an input" in invoke_cli(capsys, "fleet", ".", "--geojson", "a.jsonl", "--force")[2]


@pytest.mark.parametrize(
    ("second_warning", "expected_counts"),
    [
        (build_warning("b", 290, 5 * 3600), [2]),
        (build_warning("b", 310), [1, 1]),
        (build_warning("b", 0, 7 * 3600), [1, 1]),
        (build_warning("b", time=None), [1, 1]),
        (build_record("warning", "b", latitude=None, longitude=None), [1]),
    ],
)
def test_spot_needs_nearby_position_and_time(run_fleet, second_warning, expected_counts):
    spots = run_fleet([build_warning("a"), second_warning])["spots"]
    assert [spot["truck_count"] for spot in spots] == expected_counts


@pytest.mark.parametrize(("latitude", "longitude"), [(60, 10), (-0.01, 179.99), (89.97, -50)])
def test_grid_clustering_equals_exhaustive_search(latitude, longitude):
    rng, rows = np.random.default_rng(1), np.zeros(600, ROW_TYPE)
    rows["time_s"] = np.sort(rng.uniform(0, 8 * MAX_GAP_S, len(rows)))
    rows["latitude"] = latitude + rng.uniform(0, 0.02, len(rows))
    rows["longitude"] = (longitude + rng.uniform(0, 0.02, len(rows)) + 180) % 360 - 180
    clusters, expected_labels = [], []
    for point_m, time_s in zip(compute_points_m(rows), rows["time_s"], strict=True):
        distances_m = [
            math.dist(point_m, sum_m / size) if time_s - last_s <= MAX_GAP_S else math.inf
            for sum_m, size, last_s in clusters
        ]
        label = int(np.argmin([*distances_m, RADIUS_M]))
        clusters += [(0, 0, 0)] * (label == len(clusters))
        clusters[label] = (clusters[label][0] + point_m, clusters[label][1] + 1, time_s)
        expected_labels.append(label)
    assert assign_clusters(rows).tolist() == expected_labels


@pytest.mark.parametrize(
    ("isolated_counts", "distances_km", "expected_trucks"),
    [
        ([0, 0, 0, 5], [50] * 4, ["3"]),
        ([0, 1, 8, 9], [50] * 4, ["2", "3"]),
        ([0, 0, 0, 2], [50] * 4, []),
        ([4, 6, 5, 9], [50] * 4, []),
        ([1, 1, 1, 12], [50, 50, 50, 600], []),
        ([0, 9], [50] * 2, []),
    ],
    ids=["one fault", "two faults", "too few spots", "separate routes", "longer distance", "too few trucks"],
)
def test_sensor_fault_needs_excess_of_unconfirmed_spots(
    run_fleet, isolated_counts, distances_km, expected_trucks
):
    records, rng = [], random.Random(1)
    for index, (count, distance_km) in enumerate(zip(isolated_counts, distances_km, strict=True)):
        records += [
            build_warning(str(index), north_m)
            for north_m in [0, *(rng.uniform(1e4, 2e6) for _ in range(count))]
        ]
        records.append(
            build_record("trip", str(index), releases=[{"release": 1, "distance_km": distance_km}])
        )
    result = run_fleet(records)
    assert [truck["truck"] for truck in result["trucks"] if truck["likely_sensor_fault"]] == expected_trucks
    assert {spot["trucks"][0] for spot in result["spots"] if spot["likely_sensor_fault"]} == set(
        expected_trucks
    )


def test_table_shows_trucks_without_control_characters(tmp_path, capsys):
    (tmp_path / "a").write_text(encode_lines([*RECORDS, build_record("health", "\x1b[2J")]))
    rows = [" ".join(line.split()) for line in invoke_cli(capsys, "fleet", tmp_path)[1].splitlines()]
    assert "a 50.0 20/0/80/0 2 40.0 2027-01-15 08:30 2 2027-01-15 10:00 wheel speeds missing" in rows
    assert any(row.startswith("?[2J") for row in rows)

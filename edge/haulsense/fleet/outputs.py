"""Writes the result as JSON, GeoJSON and an HTML page. Spots are streamed, as there may be a million."""

import re
from collections.abc import Iterable, Iterator
from itertools import batched, islice
from pathlib import Path

import msgspec

from haulsense.files import OutputType, open_output_file, read_prefix
from haulsense.fleet import tables
from haulsense.fleet.spots import Spot
from haulsense.fleet.summary import Fleet
from haulsense.report.page import read_scripts, write_template

JSON_VERSION = 1
MAX_PAGE_SPOT_COUNT = 20_000
CHUNK_ITEM_COUNT = 1000
GEOJSON_PREFIX = b'{"type":"FeatureCollection","generator":"haulsense fleet","features":['
PAGE_PATTERN = re.compile(rb"<!doctype html>\n<html.*?<title>[^<]* - haulsense fleet</title>", re.DOTALL)

SPOT_GEOJSON = OutputType(
    "GeoJSON from haulsense fleet", lambda path: read_prefix(path).startswith(GEOJSON_PREFIX)
)
FLEET_REPORT = OutputType("a haulsense fleet page", lambda path: bool(PAGE_PATTERN.match(read_prefix(path))))


def is_fleet_output(path: Path) -> bool:
    return SPOT_GEOJSON.matches_content(path) or FLEET_REPORT.matches_content(path)


def iter_json_chunks(fleet: Fleet) -> Iterator[bytes]:
    head = {"version": JSON_VERSION, "input": fleet.input, "trucks": fleet.trucks, "releases": fleet.releases}
    yield msgspec.json.format(msgspec.json.encode(head)).removesuffix(b"\n}") + b',\n  "spots": ['
    yield from _iter_array_chunks(fleet.spots, b"\n    ")
    yield b"\n  ]\n}\n"


def write_geojson(path: Path, fleet: Fleet) -> None:
    with open_output_file(path) as file:
        file.write(GEOJSON_PREFIX)
        file.writelines(_iter_array_chunks(map(_build_feature, fleet.spots), b"\n"))
        file.write(b"\n]}\n")


def write_fleet_page(path: Path, fleet: Fleet, title: str = "Slippery spots") -> None:
    overview = tables.format_overview_fields(fleet)
    if len(fleet.spots) > MAX_PAGE_SPOT_COUNT:
        note = f"this page has the {MAX_PAGE_SPOT_COUNT:,} spots with the most trucks; --geojson writes all"
        overview.append(("Note", note))
    spots = list(islice(fleet.spots, MAX_PAGE_SPOT_COUNT))
    trucks = sorted(
        fleet.trucks, key=lambda truck: (not truck.likely_sensor_fault, not tables.list_truck_problems(truck))
    )
    content = {
        "overview": overview,
        "spots": spots,
        "spot_table": {"headings": tables.SPOT_HEADINGS, "rows": list(map(tables.format_spot_cells, spots))},
        "truck_table": {
            "headings": tables.TRUCK_HEADINGS,
            "rows": list(map(tables.format_truck_cells, trucks)),
        },
        "problem_truck_count": sum(bool(tables.list_truck_problems(truck)) for truck in trucks),
        "release_table": {
            "headings": tables.RELEASE_HEADINGS,
            "rows": list(map(tables.format_release_cells, fleet.releases)),
        },
        "last_contact": max(filter(None, (truck.last_contact for truck in trucks)), default=None),
    }
    write_template(path, "fleet", title, read_scripts("common", "map", "fleet"), content)


def _build_feature(spot: Spot) -> dict[str, object]:
    properties = msgspec.structs.asdict(spot)
    coordinates = properties.pop("longitude"), properties.pop("latitude")
    return {
        "type": "Feature",
        "geometry": {"type": "Point", "coordinates": coordinates},
        "properties": properties,
    }


def _iter_array_chunks(items: Iterable[object], line_prefix: bytes) -> Iterator[bytes]:
    for index, batch in enumerate(batched(items, CHUNK_ITEM_COUNT, strict=False)):
        yield b"," * bool(index) + b",".join(line_prefix + msgspec.json.encode(item) for item in batch)

"use strict";

const MAX_TABLE_ROW_COUNT = 300;
const MILLISECONDS_PER_HOUR = 3600e3;
const LEGEND_ENTRIES = [
  ...["symptom", "minor fault", "serious fault"].map((status) => [status, COLOURS[status], COLOURS[status]]),
  ["one truck only", "#5c6874", "#fff"],
  ["likely sensor fault", COLOURS.error, "#fff"],
];
const formatTime = (time) => (time ? `${time.slice(0, 16).replace("T", " ")} UTC` : "clock not set");

let spotMap = null;
const rowsBySpot = new Map();

function selectSpot(spot) {
  rowsBySpot.get(spotMap.selectedSpot)?.classList.remove("selected");
  rowsBySpot.get(spot)?.classList.add("selected");
  spotMap.selectedSpot = spot;
  spotMap.drawMap();
  getElement("selection").hidden = !spot;
  if (!spot) return;
  getElement("street-map").href = `https://www.openstreetmap.org/?mlat=${spot.latitude}&mlon=${spot.longitude}&zoom=16`;
  getElement("details").replaceChildren();
  renderList(getElement("details"), [
    ["Position", `${spot.latitude}, ${spot.longitude}`],
    ["Trucks", spot.trucks.join(", ") + (spot.likely_sensor_fault ? " (likely sensor fault)" : "")],
    ["Warnings", `${spot.warning_count}, up to ${spot.worst_status}`],
    ["Peak friction", spot.min_peak_friction === null ? "not measured" : `down to ${spot.min_peak_friction.toFixed(2)}`],
    ["First", formatTime(spot.first_time)],
    ["Last", formatTime(spot.last_time)],
  ]);
}

function renderSpots(content) {
  const period_ms = Number(getElement("period").value) * MILLISECONDS_PER_HOUR, truck = getElement("truck").value;
  const minTruckCount = getElement("confirmed-only").checked ? 2 : 1, end_ms = Date.parse(content.last_contact);
  const spots = content.spots.filter((spot) =>
    spot.truck_count >= minTruckCount
    && (!truck || spot.trucks.includes(truck))
    && (period_ms === Infinity || end_ms - Date.parse(spot.last_time) <= period_ms));
  const listedSpots = spots.slice(0, MAX_TABLE_ROW_COUNT);
  getElement("spot-count").textContent = listedSpots.length < spots.length
    ? `The first ${listedSpots.length} of the ${spots.length.toLocaleString("en")} on the map.`
    : "Select one to see its trucks.";
  getElement("spots").replaceChildren();
  rowsBySpot.clear();
  const table = { headings: content.spot_table.headings, rows: listedSpots.map((spot) => spot.cells) };
  const caption = content.spots.length ? "No spot matches the filters." : "No warning has a position.";
  renderTable(getElement("spots"), table, caption).forEach((row, index) => {
    const spot = listedSpots[index];
    rowsBySpot.set(spot, row);
    row.style.setProperty("--status", getSpotColour(spot));
    makeRowSelectable(row, () => {
      spotMap.fitSpots([spot], spotMap.scalePx);
      selectSpot(spot);
    });
  });
  spotMap.spots = spots;
  spotMap.fitSpots(spots);
  selectSpot(spots[0] ?? null);
}

async function renderFleet() {
  const content = await decodeContent(getElement("content").textContent);
  content.spots.forEach((spot, index) => (spot.cells = content.spot_table.rows[index]));
  renderList(getElement("summary"), content.overview);
  // Health is the second column here, so that a phone shows it without scrolling.
  const [headings, ...rows] = [content.truck_table.headings, ...content.truck_table.rows]
    .map((cells) => [cells[0], cells.at(-1), ...cells.slice(1, -1)]);
  renderTable(getElement("trucks"), { headings, rows })
    .slice(0, content.problem_truck_count)
    .forEach((row) => row.classList.add("problem"));
  renderTable(getElement("releases"), content.release_table, "No trip has finished.");
  for (const truck of rows.map(([name]) => name).sort()) getElement("truck").add(new Option(truck, truck));
  for (const [label, stroke, fill] of LEGEND_ENTRIES) {
    const entry = appendElement(getElement("legend"), "span");
    appendElement(entry, "i").style.cssText = `--status: ${stroke}; --fill: ${fill}`;
    entry.append(label);
  }
  appendElement(getElement("legend"), "span", "A number counts the trucks that agree.");
  spotMap = new SpotMap(getElement("map"), selectSpot);
  getElement("zoom-in").onclick = () => spotMap.zoomBy(2);
  getElement("zoom-out").onclick = () => spotMap.zoomBy(0.5);
  getElement("zoom-fit").onclick = () => spotMap.fitSpots(spotMap.spots);
  for (const id of ["period", "truck", "confirmed-only"]) getElement(id).onchange = () => renderSpots(content);
  renderSpots(content);
  document.body.dataset.rendered = "yes";
}

renderFleet();

"use strict";

const WHEEL_COLOURS = { front_left: "#1f6fb5", front_right: "#6cb8e6", rear_left: "#b5446e", rear_right: "#e79ab5" };
const TEXT_COLOUR = "#1c2530";
const FONT = { family: "system-ui, sans-serif", size: 12, color: TEXT_COLOUR };
const PLOT_OPTIONS = { responsive: true, displaylogo: false, modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "toImage"]] };
const PERIOD_S = 0.1;
const MAX_POINTS = 1500; // per status, in the friction chart

// Insert a null at each gap in time_s, so that lines and bands are not interpolated across it.
function insertGaps({ series, step_s }) {
  const maxInterval_s = Math.max(1, 2.5 * step_s);
  const isAfterGap = (i) => i > 0 && series.time_s[i] - series.time_s[i - 1] > maxInterval_s;
  return Object.fromEntries(Object.entries(series).map(([name, values]) => [
    name,
    values.flatMap((value, i) => isAfterGap(i) ? [name === "time_s" ? values[i - 1] + PERIOD_S : null, value] : [value]),
  ]));
}

function findIntervals(times_s, values, code) {
  const intervals = [];
  for (let i = 0; i < values.length; i++) {
    if (values[i] !== code) continue;
    const start_s = times_s[i];
    while (values[i + 1] === code) i++;
    intervals.push([start_s, times_s[i + 1] ?? times_s[i] + PERIOD_S]);
  }
  return intervals;
}

// A non-zero outlineWidth keeps an interval visible when it is narrower than a pixel.
function buildBandTrace(label, intervals, yaxis, legend, outlineWidth = 0) {
  return {
    name: label, yaxis, legend, mode: "lines", fill: "toself", fillcolor: COLOURS[label], hoverinfo: "skip",
    line: { width: outlineWidth, color: COLOURS[label], simplify: false },
    x: intervals.flatMap(([from_s, to_s]) => [from_s, from_s, to_s, to_s, null]),
    y: intervals.flatMap(() => [0, 1, 1, 0, null]),
  };
}

function drawTimeline(element, content) {
  const series = insertGaps(content), x = series.time_s;
  const buildBandTraces = (seriesName, yaxis, legend) => Object.entries(content.labels[seriesName])
    .filter(([, label]) => seriesName === "status" || label !== "not available")
    .map(([code, label]) => {
      const outlineWidth = seriesName === "status" && !["normal", "not available"].includes(label) ? 1.5 : 0;
      return buildBandTrace(label, findIntervals(x, series[seriesName], Number(code)), yaxis, legend, outlineWidth);
    })
    .filter((trace) => trace.x.length);
  const buildLineTrace = (name, y, yaxis, legend, color, dash) =>
    ({ name, x, y, yaxis, legend, mode: "lines", line: { color, dash, width: 1.3 } });
  const getLabels = (seriesName) => series[seriesName].map((code) => content.labels[seriesName][code]);
  const [cycles, modes] = [getLabels("cycle"), getLabels("mode")];
  const traces = [
    ...buildBandTraces("cycle", "y", "legend"),
    {
      ...buildLineTrace("speed", series.speed_kmh, "y2", "legend", TEXT_COLOUR), showlegend: false,
      text: cycles.map((cycle, i) => `${cycle}, ${modes[i]} mode`), hovertemplate: "%{y:.1f} km/h, %{text}",
    },
    ...buildBandTraces("mode", "y3", "legend2"),
    ...Object.entries(WHEEL_COLOURS).map(([wheel, colour]) =>
      buildLineTrace(wheel.replace("_", " "), series[`${wheel}_kmh`], "y4", "legend3", colour)),
    { ...buildLineTrace("slip", series.slip, "y5", "legend4", TEXT_COLOUR), text: getLabels("status"), hovertemplate: "%{y:.3f}, %{text}" },
    buildLineTrace("friction in use", series.friction_in_use, "y5", "legend4", "#1f8a8a"),
    buildLineTrace("peak friction", series.peak_friction, "y5", "legend4", "#8a949e", "dot"),
    ...buildBandTraces("status", "y6", "legend5"),
  ];
  const buildChartAxis = (domain, text) => ({ domain, title: { text }, fixedrange: true, gridcolor: "#0000000f", zeroline: false });
  const buildStripAxis = (domain, text) =>
    ({ domain, range: [0, 1], fixedrange: true, showgrid: false, zeroline: false, tickvals: [0.5], ticktext: [text] });
  const buildLegend = (y, text) =>
    ({ x: 0, y, xanchor: "left", yanchor: "bottom", orientation: "h", title: { text }, bgcolor: "#0000" });
  const layout = {
    font: FONT, margin: { l: 60, r: 10, t: 30, b: 40 }, hovermode: "x", showlegend: true,
    xaxis: {
      anchor: "y6", title: { text: "Time, s" }, range: [0, content.duration_s || 1], tickformat: ",~f",
      showgrid: false, zeroline: false, showspikes: true, spikemode: "across", spikethickness: 1,
    },
    yaxis: buildStripAxis([0.76, 1], ""),
    yaxis2: { ...buildChartAxis([0.76, 1], "Speed, km/h"), overlaying: "y", tickmode: "auto", rangemode: "tozero" },
    yaxis3: buildStripAxis([0.665, 0.695], "Mode"),
    yaxis4: buildChartAxis([0.38, 0.58], "Wheels, km/h"),
    yaxis5: buildChartAxis([0.1, 0.31], "Slip, friction"),
    yaxis6: buildStripAxis([0, 0.03], "Status"),
    legend: buildLegend(1, "Cycle"),
    legend2: buildLegend(0.695, ""),
    legend3: buildLegend(0.58, ""),
    legend4: buildLegend(0.31, ""),
    legend5: buildLegend(0.03, ""),
  };
  return Plotly.newPlot(element, traces, layout, PLOT_OPTIONS);
}

// Fit the y axes to [from_s, to_s]: wheel slip is not visible at the scale of the entire drive.
function fitYAxes(element, { series }, [from_s, to_s]) {
  const computeRange = (names, margin) => {
    let minimum = Infinity, maximum = -Infinity;
    for (const name of names) series[name].forEach((value, i) => {
      if (value === null || series.time_s[i] < from_s || series.time_s[i] > to_s) return;
      minimum = Math.min(minimum, value);
      maximum = Math.max(maximum, value);
    });
    const padding = margin + 0.04 * (maximum - minimum);
    return minimum <= maximum ? [minimum - padding, maximum + padding] : [0, 1];
  };
  return Plotly.relayout(element, {
    "yaxis4.range": computeRange(Object.keys(WHEEL_COLOURS).map((wheel) => `${wheel}_kmh`), 0.5),
    "yaxis5.range": computeRange(["slip", "friction_in_use", "peak_friction"], 0.01),
  });
}

function drawFriction(element, { series, labels }, [from_s, to_s]) {
  const visibleIndices = [...series.time_s.keys()].filter((i) =>
    from_s <= series.time_s[i] && series.time_s[i] <= to_s && series.slip[i] !== null && series.friction_in_use[i] !== null);
  const traces = Object.entries(labels.status).map(([code, label]) => {
    const statusIndices = visibleIndices.filter((i) => series.status[i] === Number(code));
    const sampledIndices = statusIndices.filter((_, n) => n % Math.ceil(statusIndices.length / MAX_POINTS) === 0);
    return {
      name: label, mode: "markers", marker: { color: COLOURS[label], size: 5, opacity: 0.75 },
      x: sampledIndices.map((i) => series.slip[i]), y: sampledIndices.map((i) => Math.abs(series.friction_in_use[i])),
      customdata: sampledIndices.map((i) => series.time_s[i]), hovertemplate: "slip %{x}, friction %{y}, at %{customdata:.1f} s",
    };
  });
  const emptyAnnotation = { text: "Friction was not available.", showarrow: false, xref: "paper", yref: "paper", x: 0.5, y: 0.5 };
  return Plotly.react(element, traces, {
    font: FONT, margin: { l: 55, r: 10, t: 30, b: 40 }, showlegend: true, annotations: visibleIndices.length ? [] : [emptyAnnotation],
    legend: { orientation: "h", y: 1, yanchor: "bottom" },
    xaxis: { title: { text: "Slip of the worst wheel (below 0: braking)" }, zerolinecolor: "#aab", visible: visibleIndices.length > 0 },
    yaxis: { title: { text: "Friction in use" }, rangemode: "tozero", zerolinecolor: "#aab", visible: visibleIndices.length > 0 },
  }, { ...PLOT_OPTIONS, displayModeBar: false });
}

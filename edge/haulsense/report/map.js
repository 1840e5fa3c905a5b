"use strict";

// A Web Mercator map on a canvas. It has a graticule and a scale bar, because tiles would need a network.
const EARTH_CIRCUMFERENCE_M = 40075017;
const MAX_LATITUDE = 85;
const MIN_SCALE_PX = 256, MAX_SCALE_PX = 4e7, MAX_FIT_SCALE_PX = 3e6; // the width of the world
const FIT_MARGIN_PX = 56, GRID_SPACING_PX = 170, SCALE_BAR_PX = 120, CLICK_TOLERANCE_PX = 6;
const DOT_RADIUS_PX = 5, LABEL_AREA_PX = 8000;

const toRadians = (degrees) => (degrees * Math.PI) / 180;
const clamp = (value, min, max) => Math.min(Math.max(value, min), max);
const projectLatitude = (latitude) =>
  -Math.asinh(Math.tan(toRadians(clamp(latitude, -MAX_LATITUDE, MAX_LATITUDE)))) / (2 * Math.PI);
const unprojectLatitude = (y) => (Math.atan(Math.sinh(-2 * Math.PI * y)) * 180) / Math.PI;
const wrapTurns = (turns) => turns - Math.round(turns);
const getRadiusPx = (spot) => (spot.truck_count > 1 ? 9 + 2 * Math.min(Math.log2(spot.truck_count), 5) : DOT_RADIUS_PX);
const getSpotColour = (spot) => COLOURS[spot.likely_sensor_fault ? "error" : spot.worst_status];

// Returns the largest of 1, 2 and 5 times a power of ten that does not exceed `value`.
function roundDownToStep(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([5, 2].find((factor) => factor * power <= value) ?? 1);
}

class SpotMap {
  spots = [];
  selectedSpot = null;
  x = 0;
  y = 0;
  scalePx = MIN_SCALE_PX;

  constructor(canvas, onSelect) {
    this.canvas = canvas;
    let drag = null;
    canvas.onpointerdown = (event) => {
      drag = { event, x: this.x, y: this.y };
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = ({ clientX, clientY }) => {
      if (!drag) return;
      this.x = drag.x - (clientX - drag.event.clientX) / this.scalePx;
      this.y = clamp(drag.y - (clientY - drag.event.clientY) / this.scalePx, -0.5, 0.5);
      this.drawMap();
    };
    canvas.onpointerup = ({ clientX, clientY, offsetX, offsetY }) => {
      const isClick = drag && Math.hypot(clientX - drag.event.clientX, clientY - drag.event.clientY) < CLICK_TOLERANCE_PX;
      drag = null;
      if (isClick) onSelect(this.findSpot(offsetX, offsetY));
    };
    canvas.onpointercancel = () => (drag = null);
    canvas.onwheel = (event) => {
      event.preventDefault();
      this.zoomBy(event.deltaY < 0 ? 1.3 : 1 / 1.3, event.offsetX - canvas.clientWidth / 2, event.offsetY - canvas.clientHeight / 2);
    };
    new ResizeObserver(() => this.drawMap()).observe(canvas);
  }

  getPixel({ latitude, longitude }) {
    return [
      this.canvas.clientWidth / 2 + wrapTurns(longitude / 360 - this.x) * this.scalePx,
      this.canvas.clientHeight / 2 + (projectLatitude(latitude) - this.y) * this.scalePx,
    ];
  }

  findSpot(x, y) {
    const findWithin = (spots, getLimitPx) => spots.find((spot) => {
      const [spotX, spotY] = this.getPixel(spot);
      return Math.hypot(spotX - x, spotY - y) <= getLimitPx(spot);
    });
    const labelledSpots = [...this.selectLabelledSpots(this.canvas.clientWidth, this.canvas.clientHeight)];
    return findWithin(labelledSpots, getRadiusPx) ?? findWithin(this.spots, () => DOT_RADIUS_PX + CLICK_TOLERANCE_PX) ?? null;
  }

  // The offsets, from the centre, are those of the pixel that stays fixed.
  zoomBy(factor, offsetX = 0, offsetY = 0) {
    const scalePx = clamp(this.scalePx * factor, MIN_SCALE_PX, MAX_SCALE_PX);
    this.x += offsetX / this.scalePx - offsetX / scalePx;
    this.y += offsetY / this.scalePx - offsetY / scalePx;
    this.scalePx = scalePx;
    this.drawMap();
  }

  fitSpots(spots, maxScalePx = MAX_FIT_SCALE_PX) {
    if (spots.length) {
      const firstX = spots[0].longitude / 360;
      const xs = spots.map((spot) => firstX + wrapTurns(spot.longitude / 360 - firstX));
      const ys = spots.map((spot) => projectLatitude(spot.latitude));
      const [minX, maxX, minY, maxY] = [xs, ys].flatMap((values) => [Math.min(...values), Math.max(...values)]);
      const { clientWidth, clientHeight } = this.canvas;
      const scalePx = Math.min((clientWidth - 2 * FIT_MARGIN_PX) / (maxX - minX), (clientHeight - 2 * FIT_MARGIN_PX) / (maxY - minY));
      Object.assign(this, { x: (minX + maxX) / 2, y: (minY + maxY) / 2, scalePx: clamp(scalePx, MIN_SCALE_PX, maxScalePx) });
    }
    this.drawMap();
  }

  drawMap() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    Object.assign(this.canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const context = this.canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(context, { font: "11px system-ui, sans-serif", fillStyle: "#5c6874" });
    if (!this.spots.length) {
      Object.assign(context, { font: "14px system-ui, sans-serif", textAlign: "center" });
      context.fillText("No spots to show", width / 2, height / 2);
      return;
    }
    this.drawGraticule(context, width, height);
    Object.assign(context, { font: "bold 12px system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
    const labelledSpots = this.selectLabelledSpots(width, height);
    for (const spot of this.spots.toReversed()) if (!labelledSpots.has(spot)) this.drawSpot(context, spot, false);
    for (const spot of labelledSpots) this.drawSpot(context, spot, true);
    if (this.selectedSpot) this.drawSpot(context, this.selectedSpot, this.selectedSpot.truck_count > 1);
    this.drawScaleBar(context, height);
  }

  // Returns the visible spots with the most trucks whose numbers do not overlap. The others are dots.
  selectLabelledSpots(width, height) {
    const pixelsBySpot = new Map();
    for (const spot of this.spots) {
      if (spot.truck_count < 2 || pixelsBySpot.size >= (width * height) / LABEL_AREA_PX) break;
      const [x, y] = this.getPixel(spot), isVisible = x >= 0 && x <= width && y >= 0 && y <= height;
      const overlaps = ([other, [otherX, otherY]]) => Math.hypot(x - otherX, y - otherY) < getRadiusPx(spot) + getRadiusPx(other);
      if (isVisible && ![...pixelsBySpot].some(overlaps)) pixelsBySpot.set(spot, [x, y]);
    }
    return new Set(pixelsBySpot.keys());
  }

  drawGraticule(context, width, height) {
    const step = Math.min(roundDownToStep((360 * GRID_SPACING_PX) / this.scalePx), 60);
    const formatAngle = (degrees, suffixes) =>
      `${Math.abs(degrees).toFixed(Math.max(0, Math.ceil(-Math.log10(step))))}° ${suffixes[Number(degrees < 0)]}`;
    const listTicks = (min, max) =>
      Array.from({ length: Math.floor(max / step) - Math.ceil(min / step) + 1 }, (_, index) => (Math.ceil(min / step) + index) * step);
    const halfWidth = Math.min(width / 2 / this.scalePx, 0.499), halfHeight = height / 2 / this.scalePx;
    const drawLine = (...rectangle) => {
      context.fillStyle = "#d8dee4";
      context.fillRect(...rectangle);
      context.fillStyle = "#5c6874";
    };
    for (const longitude of listTicks(360 * (this.x - halfWidth), 360 * (this.x + halfWidth))) {
      const [x] = this.getPixel({ latitude: 0, longitude });
      drawLine(x, 0, 1, height);
      context.fillText(formatAngle(360 * wrapTurns(longitude / 360), "EW"), x + 4, 13);
    }
    for (const latitude of listTicks(unprojectLatitude(this.y + halfHeight), unprojectLatitude(this.y - halfHeight))) {
      const [, y] = this.getPixel({ latitude, longitude: 0 });
      drawLine(0, y, width, 1);
      if (y > 30 && y < height - 36) context.fillText(formatAngle(latitude, "NS"), 4, y - 4);
    }
  }

  drawSpot(context, spot, isLabelled) {
    const [x, y] = this.getPixel(spot), isConfirmed = spot.truck_count > 1;
    const drawCircle = (radiusPx, strokeStyle, fillStyle) => {
      Object.assign(context, { strokeStyle, fillStyle, lineWidth: 2 });
      context.beginPath();
      context.arc(x, y, radiusPx, 0, 2 * Math.PI);
      context.fill();
      context.stroke();
    };
    if (spot === this.selectedSpot) drawCircle(getRadiusPx(spot) + 5, "#1f6fb5", "#1f6fb533");
    if (!isConfirmed) return drawCircle(DOT_RADIUS_PX - 1, getSpotColour(spot), "#fff");
    if (!isLabelled) return drawCircle(DOT_RADIUS_PX, "#fff", getSpotColour(spot));
    drawCircle(getRadiusPx(spot), "#fff", getSpotColour(spot));
    context.fillStyle = getSpotColour(spot) === COLOURS.symptom ? "#1c2530" : "#fff";
    context.fillText(spot.truck_count, x, y + 1);
  }

  drawScaleBar(context, height) {
    const metresPerPixel = (EARTH_CIRCUMFERENCE_M * Math.cos(toRadians(unprojectLatitude(this.y)))) / this.scalePx;
    const length_m = roundDownToStep(SCALE_BAR_PX * metresPerPixel);
    Object.assign(context, { font: "11px system-ui, sans-serif", textAlign: "left", fillStyle: "#1c2530" });
    context.fillRect(10, height - 12, length_m / metresPerPixel, 3);
    context.fillText(length_m < 1000 ? `${length_m} m` : `${length_m / 1000} km`, 10, height - 21);
  }
}

// The 3D view. No name is passed to Plotly, which would read it as markup.
"use strict";

const element = (id) => document.getElementById(id);
const data = JSON.parse(element("data").textContent);
const view = element("view");
const controls = element("controls").elements;
const hiddenScans = new Set();
let chosenLink = null; // two scans' indices, such as "3 5"

const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
const coordinates = (text) =>
  Float32Array.from(new Int16Array(bytes(text).buffer), (value) => value / data.steps);
const positions = {
  before: data.positions.before.map(coordinates),
  after: data.positions.after.map(coordinates),
};
const light = bytes(data.light);
const distances = {
  before: data.distances.before.map(bytes),
  after: data.distances.after.map(bytes),
};

let total = 0;
const scans = data.scans.map(([index, count, colour, neighbours]) => {
  total += count;
  const rows = Array.from({ length: count }, (_, i) => total - count + i);
  return { index, colour, neighbours, rows, first: total - count };
});
const linkDistances = new Map(
  Object.entries(data.linkDistances).map(([link, text]) => [link, bytes(text)]),
);

let sliceMiddle = 0; // its height

// Whether a row is in the slice, which holds a set share of the points, so it is never empty.
function sliceTest() {
  const [[x, y, z], [a, b, c]] = [positions[controls.state.value], data.plan[2]];
  const heights = x.map((value, row) => a * value + b * y[row] + c * z[row]);
  const sorted = heights.toSorted();
  const at = (share) => sorted[Math.round(Math.min(Math.max(share, 0), 1) * (total - 1))];
  const middle = Number(controls.height.value);
  const [low, high] = [-0.5, 0.5].map((side) => at(middle + side * data.sliceShare));
  sliceMiddle = (low + high) / 2;
  return (row) => heights[row] >= low && heights[row] <= high;
}

function shownScans() {
  const shown = scans.filter((scan) => !hiddenScans.has(scan.index));
  if (!controls.slice?.checked) return shown;
  const inSlice = sliceTest();
  return shown.map((scan) => ({ ...scan, rows: scan.rows.filter(inSlice) }));
}

function forgetLink() {
  chosenLink = null;
  for (const box of document.querySelectorAll("#links input")) box.checked = false;
}

const HOME_SIZE = Math.min(Math.max(380 / Math.sqrt(total), 1.6), 5); // pixels, of a point
const MOST_GROWTH = 12; // of a point, on zooming in
const PALE = 0.6; // the share of white in the scans while the matches are shown
const SLOPE = Math.tan(Math.PI / 8); // of Plotly's 45-degree field of view
const RANGE = 1.01; // of each axis, which the camera sees as 1
const AT_REST = 150; // milliseconds without a turn of the wheel

const vector = ({ x, y, z }) => [x, y, z];
// The camera that Plotly publishes lags a step behind the mouse wheel.
const camera = () => view._fullLayout?.scene?._scene?.getCamera?.() ?? layout.scene.camera;

// Points grow as the camera nears, so that surfaces stay closed. Steps keep redrawing rare.
function pointSize() {
  const [eye, center] = [camera().eye, camera().center].map(vector);
  const zoom = homeCamera().eye.z / Math.hypot(...eye.map((value, i) => value - center[i]));
  const growth = 2 ** (Math.round(3 * Math.log2(zoom)) / 3);
  return HOME_SIZE * Math.min(Math.max(growth, 1), MOST_GROWTH);
}
let drawnSize;

// The mean over the neighbours that are shown, from 0 to 1, or NaN outside their overlap.
function residual(scan, row) {
  const partner = chosenLink?.split(" ").find((index) => Number(index) !== scan.index);
  const own = partner && linkDistances.get(`${scan.index} ${partner}`)?.[row - scan.first];
  if (own !== undefined) return own > data.levels ? NaN : Math.min(own / data.worstDistance, 1);
  let [sum, count] = [0, 0];
  scan.neighbours.forEach((other, slot) => {
    const distance = distances[controls.state.value][slot][row];
    if (distance > data.levels || hiddenScans.has(other)) return;
    sum += distance;
    count += 1;
  });
  return Math.min(sum / count / data.worstDistance, 1);
}

function tint(colour, brightness = 1) {
  const white = controls.lines.checked ? PALE : 0;
  const mixed = (pair) => Math.round(parseInt(pair, 16) * brightness * (1 - white) + 255 * white);
  return `rgb(${colour.match(/\w\w/g).map(mixed)})`;
}

const shaded = (colour, darkest) => [[0, tint(colour, darkest)], [1, tint(colour)]];

// In perspective, a wall of any height is a band, which would hide a second one.
function flatten(x, y, z) {
  const [a, b, c] = data.plan[2];
  x.forEach((_, i) => {
    const height = a * x[i] + b * y[i] + c * z[i] - sliceMiddle;
    [x[i], y[i], z[i]] = [x[i] - a * height, y[i] - b * height, z[i] - c * height];
  });
}

function pointTrace(rows, values, colorscale) {
  const pick = (array) => Float32Array.from(rows, (row) => array[row]);
  const [x, y, z] = positions[controls.state.value].map(pick);
  if (controls.slice?.checked) flatten(x, y, z);
  // A square is two triangles, and a circle dozens.
  const marker = { symbol: "square", size: drawnSize, line: { width: 0 } };
  Object.assign(marker, { color: pick(values), colorscale, cmin: 0, cmax: data.levels });
  return { type: "scatter3d", mode: "markers", hoverinfo: "none", x, y, z, marker, meta: { rows } };
}

function pointTraces() {
  const shown = shownScans();
  const { darkest, noOverlap, residuals: ramp } = data.colours;
  if (controls.paint.value === "scan") {
    return shown.map((scan) => pointTrace(scan.rows, light, shaded(scan.colour, darkest)));
  }
  const rows = shown.flatMap((scan) => scan.rows);
  const scale = ramp.map((colour, i) => [i / (ramp.length - 1), tint(colour)]);
  const residuals = new Float32Array(total);
  for (const scan of shown) {
    for (const row of scan.rows) residuals[row] = residual(scan, row) * data.levels;
  }
  const outside = (row) => Number.isNaN(residuals[row]);
  return [
    pointTrace(rows.filter(outside), light, shaded(noOverlap, (1 + darkest) / 2)),
    pointTrace(rows.filter((row) => !outside(row)), residuals, scale),
  ];
}

function matchTrace() {
  const visible = (owners) => owners.every((index) => !hiddenScans.has(index));
  const ends = data.matches[controls.state.value]
    .filter((_, i) => controls.lines.checked && visible(data.matchOwners[i]))
    .flatMap((pair) => [...pair, [null, null, null]]);
  const [x, y, z] = [0, 1, 2].map((axis) => ends.map((end) => end[axis]));
  const color = data.colours.match;
  const style = { line: { color, width: 5 }, marker: { color, size: drawnSize + 6 } };
  return { type: "scatter3d", mode: "lines+markers", hoverinfo: "skip", x, y, z, ...style };
}

function homeCamera() {
  // Far enough that every point falls inside the field of view.
  const [x, y, z] = positions.after;
  const aspect = view.clientWidth / view.clientHeight;
  const needed = (i) => z[i] + Math.max(Math.abs(x[i]) / aspect, Math.abs(y[i])) / SLOPE;
  const distance = 1.12 * x.reduce((most, _, i) => Math.max(most, needed(i)), 1);
  return {
    eye: { x: 0, y: 0, z: distance },
    up: { x: 0, y: 1, z: 0 },
    center: { x: 0, y: 0, z: 0 },
  };
}

const axis = () => ({ visible: false, showspikes: false, range: [-RANGE, RANGE] });
const layout = {
  margin: { l: 0, r: 0, t: 0, b: 0 },
  paper_bgcolor: "rgba(0,0,0,0)",
  showlegend: false,
  scene: {
    xaxis: axis(),
    yaxis: axis(),
    zaxis: axis(),
    aspectratio: { x: 2, y: 2, z: 2 },
    dragmode: "orbit",
    camera: homeCamera(),
  },
};

async function draw() {
  document.body.ariaBusy = true;
  element("scale").classList.toggle("unused", controls.paint.value !== "residual");
  if (element("closer")) element("closer").hidden = controls.state.value !== "before";
  layout.scene.camera = camera();
  drawnSize = pointSize();
  const traces = [...pointTraces(), matchTrace()];
  await Plotly.react(view, traces, layout, { displayModeBar: false, responsive: true });
  document.body.ariaBusy = false;
}

let resting;
function resizePoints() {
  document.body.ariaBusy = true;
  clearTimeout(resting);
  resting = setTimeout(() => {
    if (pointSize() === drawnSize) document.body.ariaBusy = false;
    else draw();
  }, AT_REST);
}

function pointAt(row) {
  const scan = scans.find(({ rows }) => row <= rows.at(-1));
  const label = document.querySelector(`#scan-${scan.index} bdi`);
  const share = residual(scan, row);
  const digits = { maximumSignificantDigits: 2, useGrouping: false };
  const value = (share * data.worstResidual).toLocaleString("en", digits);
  const detail = Number.isNaN(share) ? "no overlap" : `residual ${value}${share < 1 ? "" : " or more"}`;
  element("pointed").textContent = `${label?.textContent ?? `Scan ${scan.index + 1}`}: ${detail}`;
}

async function copyTransform({ target: button }) {
  try {
    await navigator.clipboard.writeText(button.value);
    button.textContent = "Copied";
  } catch {
    // A page served over plain HTTP has no clipboard.
    getSelection().selectAllChildren(element("transform"));
    button.textContent = "Selected: copy it with the keyboard";
  }
}

function show(index, shown) {
  if (shown) hiddenScans.delete(index);
  else hiddenScans.add(index);
}

element("controls").onchange = () => {
  if (controls.state.value === "before") forgetLink();
  draw();
};
element("copy")?.addEventListener("click", copyTransform);
element("home").onclick = () => {
  Plotly.relayout(view, { "scene.camera": homeCamera() });
  resizePoints();
};
view.addEventListener("wheel", resizePoints, { capture: true, passive: true });
element("scans").onchange = ({ target }) => {
  forgetLink();
  show(Number(target.value), target.checked);
  draw();
};
element("all")?.addEventListener("change", ({ target }) => {
  forgetLink();
  showOnly(target.checked ? null : []);
  draw();
});
draw().then(() => {
  view.on("plotly_hover", ({ points: [point] }) => pointAt(point.data.meta.rows[point.pointNumber]));
  view.on("plotly_unhover", () => (element("pointed").textContent = ""));
});

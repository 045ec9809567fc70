// The 3D view. No name is passed to Plotly, which would read it as markup.
"use strict";

const element = (id) => document.getElementById(id);
const data = JSON.parse(element("data").textContent);
const view = element("view");
const controls = element("controls").elements;
const hiddenScans = new Set();

const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
const coordinates = (text) =>
  Float32Array.from(new Int16Array(bytes(text).buffer), (value) => value / data.steps);
const positions = {
  before: data.positions.before.map(coordinates),
  after: data.positions.after.map(coordinates),
};
const light = bytes(data.light);
const residuals = bytes(data.residuals);

let total = 0;
const scans = data.scans.map(([index, count, colour]) => {
  total += count;
  return { index, colour, rows: Array.from({ length: count }, (_, i) => total - count + i) };
});
const pointSize = Math.min(Math.max(380 / Math.sqrt(total), 1.6), 5);

function shaded(colour, darkest) {
  const channels = colour.match(/\w\w/g).map((pair) => Math.round(parseInt(pair, 16) * darkest));
  return [[0, `rgb(${channels})`], [1, colour]];
}

function pointTrace(rows, values, colorscale) {
  const pick = (array) => Float32Array.from(rows, (row) => array[row]);
  const [x, y, z] = positions[controls.state.value].map(pick);
  // A square is two triangles, and a circle dozens.
  const marker = { symbol: "square", size: pointSize, line: { width: 0 } };
  Object.assign(marker, { color: pick(values), colorscale, cmin: 0, cmax: data.levels });
  return { type: "scatter3d", mode: "markers", hoverinfo: "none", x, y, z, marker, meta: { rows } };
}

function pointTraces() {
  const shown = scans.filter((scan) => !hiddenScans.has(scan.index));
  const { darkest, noOverlap, residuals: ramp } = data.colours;
  if (controls.paint.value === "scan") {
    return shown.map((scan) => pointTrace(scan.rows, light, shaded(scan.colour, darkest)));
  }
  const rows = shown.flatMap((scan) => scan.rows);
  const scale = ramp.map((colour, i) => [i / (ramp.length - 1), colour]);
  const outside = (row) => residuals[row] > data.levels;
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
  const color = data.colours.ink;
  const style = { line: { color, width: 3.5 }, marker: { color, size: 4.5 } };
  return { type: "scatter3d", mode: "lines+markers", hoverinfo: "skip", x, y, z, ...style };
}

function homeCamera() {
  // Far enough that every point falls inside Plotly's 45-degree field of view.
  const [x, y, z] = positions.after;
  const slope = Math.tan(Math.PI / 8);
  const aspect = view.clientWidth / view.clientHeight;
  const needed = (i) => z[i] + Math.max(Math.abs(x[i]) / aspect, Math.abs(y[i])) / slope;
  const distance = 1.12 * x.reduce((most, _, i) => Math.max(most, needed(i)), 1);
  return {
    eye: { x: 0, y: 0, z: distance },
    up: { x: 0, y: 1, z: 0 },
    center: { x: 0, y: 0, z: 0 },
  };
}

const axis = () => ({ visible: false, showspikes: false, range: [-1.01, 1.01] });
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
  element("scale").hidden = controls.paint.value !== "residual";
  if (element("closer")) element("closer").hidden = controls.state.value !== "before";
  // The camera that Plotly publishes lags a step behind the mouse wheel.
  layout.scene.camera = view._fullLayout?.scene?._scene?.getCamera?.() ?? layout.scene.camera;
  const traces = [...pointTraces(), matchTrace()];
  await Plotly.react(view, traces, layout, { displayModeBar: false, responsive: true });
  document.body.ariaBusy = false;
}

function pointAt({ points: [point] }) {
  const row = point.data.meta.rows[point.pointNumber];
  const { index } = scans.find((scan) => row <= scan.rows.at(-1));
  const name = document.querySelector(`#scan-${index} bdi`)?.textContent ?? `Scan ${index + 1}`;
  const share = residuals[row] / data.levels;
  const residual = `residual ${(share * data.worstResidual).toPrecision(2)}`;
  const detail = share > 1 ? "no overlap" : share === 1 ? `${residual} or more` : residual;
  element("pointed").textContent = `${name}: ${detail}`;
}

function show(index, shown) {
  if (shown) hiddenScans.delete(index);
  else hiddenScans.add(index);
}

element("controls").onchange = draw;
element("home").onclick = () => Plotly.relayout(view, { "scene.camera": homeCamera() });
element("scans").onchange = ({ target }) => {
  show(Number(target.value), target.checked);
  draw();
};
element("all")?.addEventListener("change", ({ target }) => {
  for (const box of element("scans").querySelectorAll("input")) box.checked = target.checked;
  for (const scan of scans) show(scan.index, target.checked);
  draw();
});
draw().then(() => {
  view.on("plotly_hover", pointAt);
  view.on("plotly_unhover", () => (element("pointed").textContent = ""));
});

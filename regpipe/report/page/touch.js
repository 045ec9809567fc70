// Fingers on the 3D view. Plotly takes every finger for a mouse, so it gets none of them.

const TAP_SLIP = 8; // pixels that a finger may move and still tap
const TAP_REACH = 14; // pixels around a tap in which a point is looked for
const ZOOMS = [0.02, 50]; // the least and most distance from the camera to its centre

const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
const plus = (a, b, factor) => a.map((value, i) => value + factor * b[i]);
const unit = (a) => a.map((value) => value / Math.hypot(...a));

function cameraFrame() {
  const [eye, center, roughlyUp] = [camera().eye, camera().center, camera().up].map(vector);
  const offset = plus(eye, center, -1);
  const back = unit(offset);
  const right = unit(cross(roughlyUp, back));
  return { eye, center, right, up: cross(back, right), back, distance: Math.hypot(...offset) };
}

function setCamera(center, back, up, distance) {
  const named = ([x, y, z]) => ({ x, y, z });
  const eye = named(plus(center, back, distance));
  Plotly.relayout(view, { "scene.camera": { eye, center: named(center), up: named(up) } });
}

// How many fingers there are, their centre from the view's with y up, and how far they spread.
function grip({ touches }) {
  const box = view.getBoundingClientRect();
  const [first, second = first] = touches;
  return {
    fingers: touches.length,
    x: (first.clientX + second.clientX) / 2 - (box.left + box.right) / 2,
    y: (box.top + box.bottom) / 2 - (first.clientY + second.clientY) / 2,
    spread: Math.hypot(first.clientX - second.clientX, first.clientY - second.clientY) || 1,
  };
}

function turn(frame, from, to) {
  const drag = plus(frame.right.map((value) => value * (to.x - from.x)), frame.up, to.y - from.y);
  const angle = (Math.PI * Math.hypot(...drag)) / view.clientHeight;
  if (!angle) return;
  const along = unit(drag);
  const turned = (a) => {
    const [ahead, behind] = [dot(a, along), dot(a, frame.back)];
    const [cos, sin] = [Math.cos(angle) - 1, Math.sin(angle)];
    return plus(plus(a, along, ahead * cos - behind * sin), frame.back, behind * cos + ahead * sin);
  };
  setCamera(frame.center, turned(frame.back), turned(frame.up), frame.distance);
}

// What lay between the fingers stays between them.
function pinch({ center, right, up, back, distance }, from, to) {
  const zoomed = Math.min(Math.max((distance * from.spread) / to.spread, ZOOMS[0]), ZOOMS[1]);
  const pixel = (2 * SLOPE) / view.clientHeight;
  const shift = (axis) => pixel * (from[axis] * distance - to[axis] * zoomed);
  setCamera(plus(plus(center, right, shift("x")), up, shift("y")), back, up, zoomed);
}

function tap({ eye, right, up, back }, at) {
  const [x, y, z] = positions[controls.state.value];
  let [nearest, least] = [null, Infinity];
  for (const row of shownScans().flatMap((scan) => scan.rows)) {
    const offset = [x[row] / RANGE - eye[0], y[row] / RANGE - eye[1], z[row] / RANGE - eye[2]];
    const depth = -dot(offset, back);
    const pixels = view.clientHeight / (2 * SLOPE * depth);
    const miss = Math.hypot(dot(offset, right) * pixels - at.x, dot(offset, up) * pixels - at.y);
    if (depth > 0 && depth < least && miss < TAP_REACH) [nearest, least] = [row, depth];
  }
  if (nearest === null) element("pointed").textContent = "";
  else pointAt(nearest);
}

let gesture = null;

function onTouch(event) {
  event.stopPropagation();
  if (event.cancelable) event.preventDefault();
  if (!event.touches.length) {
    if (gesture?.isTap && event.type === "touchend") tap(gesture.frame, gesture.from);
    else resizePoints();
    gesture = null;
    return;
  }
  const now = grip(event);
  if (now.fingers !== gesture?.from.fingers) {
    gesture = { frame: cameraFrame(), from: now, isTap: !gesture && now.fingers === 1 };
    return;
  }
  gesture.isTap &&= Math.hypot(now.x - gesture.from.x, now.y - gesture.from.y) < TAP_SLIP;
  if (!gesture.isTap) (now.fingers === 1 ? turn : pinch)(gesture.frame, gesture.from, now);
}

for (const type of ["touchstart", "touchmove", "touchend", "touchcancel"]) {
  view.addEventListener(type, onTouch, { capture: true, passive: false });
}

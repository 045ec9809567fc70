// Choosing a link, and the slice.
"use strict";

function showOnly(indices) {
  const isShown = (index) => !indices || indices.includes(index);
  for (const box of element("scans").querySelectorAll("input")) {
    box.checked = isShown(Number(box.value));
  }
  for (const scan of scans) show(scan.index, isShown(scan.index));
  element("all").checked = !indices;
}

element("links")?.addEventListener("change", ({ target }) => {
  const { checked, value } = target;
  forgetLink();
  if (checked) {
    [target.checked, chosenLink] = [true, value];
    [controls.state.value, controls.paint.value] = ["after", "residual"];
  }
  showOnly(checked ? value.split(" ").map(Number) : null);
  draw();
});

// From above, where walls are lines.
controls.slice?.addEventListener("change", ({ target }) => {
  const point = ([x, y, z], scale) => ({ x: x * scale, y: y * scale, z: z * scale });
  const [, north, up] = data.plan;
  const above = { eye: point(up, homeCamera().eye.z), up: point(north, 1), center: point(up, 0) };
  Plotly.relayout(view, { "scene.camera": target.checked ? above : homeCamera() });
  controls.height.hidden = !target.checked;
});

// Asks the daemon twice a second, one request at a time, and draws what has changed.
import { Chart, band, short, thinned } from "./charts.js";
import { gridded, paint } from "./pictures.js";
import { showHealth, showStatus } from "./status.js";

const byId = (id) => document.getElementById(id);
const charts = Object.fromEntries(["pattern", "trace", "column", "g2"].map((id) => [id, new Chart(byId(id))]));
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const drawn = {};

async function get(route) {
  const reply = await fetch(route, { signal: AbortSignal.timeout(20000) });
  if (reply.status === 429) return sleep(300).then(() => get(route));
  if (!reply.ok) throw new Error(`${route}: ${await reply.text()}`);
  if (reply.headers.get("Content-Type").includes("json")) return reply.json();
  const numbers = new Float64Array(await reply.arrayBuffer());
  return { rows: numbers[0], columns: numbers[1], step: numbers[2], cells: numbers.subarray(3) };
}

// Gives the chosen index. A choice lasts as long as its name is offered.
function offer(id, names, usual) {
  const list = byId(id);
  if (list.dataset.names !== JSON.stringify(names)) {
    const chosen = list.dataset.chosen;
    list.dataset.names = JSON.stringify(names);
    list.replaceChildren(...names.map((name) => new Option(name, name)));
    list.selectedIndex = names.includes(chosen) ? names.indexOf(chosen) : usual;
  }
  return list.selectedIndex;
}

function shows(panel, wanted) {
  byId(`${panel}-panel`).hidden = !wanted;
  return wanted;
}

async function drawPatterns(state) {
  const index = offer("integration", state.patterns.map((pattern) => pattern.name), 0);
  const pattern = state.patterns[index];
  const cake = pattern?.azimuthal.length > 0;
  shows("waterfall", pattern && !cake);
  if (!shows("pattern", pattern)) return;
  [byId("pattern").hidden, byId("cake").hidden] = [cake, !cake];
  const [logX, log] = [byId("log-x").checked, byId("log-y").checked];
  const span = (axis) => ({ from: axis[0], to: axis.at(-1) });
  const x = { label: pattern.units ? `${pattern.quantity} (${pattern.units})` : pattern.quantity, ...span(pattern.radial) };
  if (cake) {
    const cells = Float64Array.from(pattern.intensity, (value) => value ?? NaN);
    return paint(byId("cake"), { rows: pattern.azimuthal.length, columns: pattern.radial.length, cells, log, x,
      y: { label: `${pattern.second_quantity} (${pattern.second_units})`, ...span(pattern.azimuthal) }, upwards: true });
  }
  charts.pattern.draw(pattern.radial.map((at, i) => [at, band(pattern.intensity[i], pattern.sigma[i], log)]),
    { subject: [pattern.name, x], x: x.label, y: "intensity", logX, logY: log, bands: true });
  const table = await get(`live/waterfall?pattern=${index}`);
  byId("waterfall-note").textContent = table.step > 1 ? `One frame in ${table.step}.` : "Every frame.";
  return paint(byId("waterfall"),
    { ...table, log, x, y: { label: "frame", from: 0, to: (table.rows - 1) * table.step, whole: true }, upwards: true });
}

// The frames that have all the chosen values. Times count from the first.
async function pointsOf(state, chosen) {
  const [x, y, z = y] = chosen;
  const table = await get(`live/values?x=${x}&y=${y}&z=${z}`);
  const points = Array.from({ length: table.rows }, (_, row) => [...table.cells.subarray(3 * row, 3 * row + chosen.length)])
    .filter((point) => point.every(Number.isFinite));
  const start = points[0]?.slice();
  chosen.forEach((value, i) => value === 1 && points.forEach((point) => (point[i] -= start[i])));
  return { points, step: table.step, labels: chosen.map((value) => (value === 1 ? "time (s)" : state.values[value])) };
}

async function drawValues(state) {
  const { values, given_values: given } = state;
  const computed = values.length > given;
  const usual = computed ? given : given > 3 ? 3 : 1;
  shows("trace", true);
  const across = offer("trace-x", values, 0);
  const trace = await pointsOf(state, [across, offer("trace-y", values, usual)]);
  byId("trace-note").textContent = !computed ? "Add windows to an integration to follow a peak."
    : trace.step > 1 ? `One frame in ${trace.step}.` : "";
  charts.trace.draw(thinned(trace.points, 2000),
    { subject: state.series, x: trace.labels[0], y: trace.labels[1], points: across > 1 });
  if (!shows("map", given > 3)) return;
  const map = await pointsOf(state, [offer("map-x", values, 3), offer("map-y", values, given > 4 ? 4 : 0), offer("map-z", values, usual)]);
  await paint(byId("map"), gridded(map.points, ...map.labels));
}

function drawColumn({ columns }) {
  if (!shows("column", columns.length > 0)) return;
  const { name, units, axis, positions, numbers } = columns[offer("column-name", columns.map((one) => one.name), columns.length - 1)];
  charts.column.draw(positions.map((at, i) => [at, numbers[i]]),
    { subject: name, x: axis, y: units ? `${name} (${units})` : name, points: axis === "index" });
}

function drawG2({ g2, series }) {
  if (!shows("g2", g2.lags?.length > 0)) return;
  const lags = g2.lag_times ?? g2.lags;
  const regions = g2.g2.length / lags.length;
  const step = Math.ceil(regions / 16);
  const chosen = Array.from({ length: Math.ceil(regions / step) }, (_, i) => i * step);
  byId("g2-note").textContent = `${g2.frames_used[0]} frames; ${chosen.length} of ${regions} regions. Point at a curve for its values.`;
  charts.g2.draw(
    lags.map((lag, i) => [lag, ...chosen.map((region) => band(g2.g2[region * lags.length + i], g2.g2_err[region * lags.length + i]))]),
    { subject: series, x: g2.lag_times ? "lag (s)" : "lag (frames)", y: "g2", logX: true, bands: true,
      lines: chosen.map((region) => (g2.radial ? `ring at ${short(g2.radial[region])}` : `region ${region + 1}`)) });
}

async function drawFrame({ sample }, layout) {
  const key = JSON.stringify([sample, layout]);
  if (!shows("frame", sample) || drawn.frame === key) return;
  const { rows, columns, cells } = await get("live/frame");
  const part = (index) => cells.filter((_, i) => i % 2 === index);
  byId("sample").textContent = `${sample.series}, frame ${sample.frame}`;
  await paint(byId("frame"), { rows, columns, cells: part(0), masked: part(1), log: true, square: true,
    x: { label: "column", from: 0, to: sample.columns, whole: true }, y: { label: "row", from: 0, to: sample.rows, whole: true } });
  drawn.frame = key;
}

let choices = 0;
document.addEventListener("change", ({ target }) => {
  target.dataset.chosen = target.value;
  ++choices;
});

async function refresh() {
  const stats = await get("stats");
  showStatus(stats, await get("series?limit=5"));
  if (byId("paused").checked) return;
  const state = await get("live/state");
  const layout = [stats.run, innerWidth];
  const key = JSON.stringify([layout, state.changes, choices]);
  if (state.series === undefined || drawn.all === key) return;
  byId("shown").textContent = `${state.series}, frame ${state.frame}`;
  await drawPatterns(state);
  await drawValues(state);
  drawColumn(state);
  drawG2(state);
  await drawFrame(state, layout);
  drawn.all = key;
}

for (;;) {
  try {
    if (!document.hidden) await refresh();
  } catch (error) {
    showHealth(`no answer, so what is shown is old: ${error.message}`);
  }
  await sleep(500);
}

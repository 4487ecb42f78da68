// Line charts, drawn by dygraphs. It takes labels as HTML, so users' text is escaped.
const escaped = (text) => text.replace(/[&<>"']/g, (letter) => `&#${letter.charCodeAt(0)};`);

export function short(number) {
  const size = Math.abs(number);
  if (size !== 0 && (size < 1e-3 || size >= 1e6)) return Number(number.toPrecision(4)).toExponential();
  return String(Number(number.toPrecision(size < 1e3 ? 4 : 6)));
}

export class Chart {
  constructor(element) {
    this.element = element;
  }

  // Each row is x and then a value for each line; with `bands`, a value is [low, middle, high].
  // The zoom lasts until `subject` or an axis changes.
  draw(rows, { subject, x, y, lines = [y], logX = false, logY = false, bands = false, points = false }) {
    if (logX) rows = rows.filter((row) => row[0] > 0);
    const key = JSON.stringify([subject, x, y, lines, logX, logY, bands, points]);
    if (this.graph && (key !== this.key || rows.length === 0)) {
      this.graph.destroy();
      this.graph = null;
    }
    this.element.dataset.points = rows.length;
    if (rows.length === 0) return;
    if (this.graph) return this.graph.updateOptions({ file: rows });
    this.key = key;
    this.graph = new Dygraph(this.element, rows, {
      labels: ["x", ...lines.map((_, i) => `line ${i}`)],
      xlabel: escaped(x),
      ylabel: escaped(y),
      customBars: bands,
      fillAlpha: 0.25,
      drawPoints: points,
      strokeWidth: points ? 0 : 1.2,
      colors: ["#1f5fa8", "#d1661a", "#2b8a3e", "#b3261e", "#7048a8", "#0b8793", "#8a6d1a", "#555555"],
      gridLineColor: "#e4e8ec",
      xRangePad: logX ? 0 : 4, // on a log axis the padding can reach below zero, and then nothing is drawn
      yRangePad: 6,
      legendFormatter: ({ x: at, series }) =>
        at === undefined ? "" : [short(at), ...series.slice(0, 6).map((one, i) =>
          one.y == null ? "" : `${escaped(lines[i])}: ${short(one.y)}`)].join(" &nbsp; "),
      axes: {
        x: { logscale: logX, axisLabelFormatter: short },
        y: { logscale: logY, axisLabelFormatter: short, axisLabelWidth: 66 },
      },
    });
  }
}

// A value with its error. On a log axis, what is not above zero is left out.
export function band(value, error, log) {
  if (value === null || (log && value <= 0)) return [null, null, null];
  const low = value - (error ?? 0);
  return [log && low <= 0 ? value / 10 : low, value, value + (error ?? 0)];
}

// At most `most` points, by x; of neighbours the lowest and the highest stay.
export function thinned(points, most) {
  points.sort((a, b) => a[0] - b[0]);
  const step = Math.ceil((2 * points.length) / most);
  if (step <= 2) return points;
  const kept = [];
  for (let first = 0; first < points.length; first += step) {
    const run = points.slice(first, first + step).sort((a, b) => a[1] - b[1]);
    kept.push(...[run[0], run.at(-1)].sort((a, b) => a[0] - b[0]));
  }
  return kept;
}

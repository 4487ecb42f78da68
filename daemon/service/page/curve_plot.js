// A plot of lines and points.
import { sequence, short } from "./numbers.js";
import { Plot, asText, axisOf, colours } from "./plot.js";

// Plotly can fill between two lines only where both are unbroken, so each run of points gets an outline of its own.
function bandOf({ x, y, error, colour }, log) {
  const outline = { x: [], y: [] };
  let run = [];
  for (let i = 0; i <= x.length; ++i) {
    if (Number.isFinite(y[i] + error[i]) && !(log && y[i] <= 0)) {
      run.push(i);
      continue;
    }
    for (const [side, indices] of [[1, run], [-1, [...run].reverse()]]) {
      for (const k of indices) {
        outline.x.push(x[k]);
        outline.y.push(Math.max(y[k] + side * error[k], log ? y[k] / 3 : -Infinity));
      }
    }
    if (run.length > 0) [outline.x, outline.y].forEach((list) => list.push(null));
    run = [];
  }
  return { ...outline, mode: "none", fill: "toself", fillcolor: `${colour}38`, hoverinfo: "skip" };
}

export class CurvePlot extends Plot {
  // A line is {name, x, y}, and may have `error`, `colour`, `points`, `dash` and `width`. One that is a `guide` is not
  // read out. `more` adds to Plotly's layout.
  draw(lines, { x, y, logX = false, logY = false, more = {} }) {
    this.lines = lines;
    this.labels = { x, y };
    const traces = lines.flatMap((given, index) => {
      const line = { colour: colours[index % colours.length], ...given };
      const trace = { x: line.x, y: logY ? line.y.map((value) => (value > 0 ? value : NaN)) : line.y, meta: index,
        name: asText(line.name), hoverinfo: line.guide ? "skip" : "none", mode: line.points ? "markers" : "lines",
        line: { color: line.colour, width: line.width ?? 1.3, dash: line.dash ?? "solid" },
        marker: { color: line.colour, size: line.x.length > 300 ? 3 : 5 }, showlegend: Boolean(line.inLegend) };
      if (!line.error) return [trace];
      if (!line.points) return [{ ...bandOf(line, logY), showlegend: false }, trace];
      return [{ ...trace, error_y: { array: line.error, color: `${line.colour}80`, thickness: 1, width: 0 } }];
    });
    // Without a format, Plotly would label 20 and 200 alike, as 2. With more ticks, such labels would overlap.
    const scale = (log) => (log ? { type: "log", tickformat: "~g", nticks: 5, tickfont: { size: 11 } } : { type: "linear" });
    this.element.dataset.points = lines[0]?.x.length ?? 0;
    return this.render(traces, { xaxis: axisOf(x, scale(logX)), yaxis: axisOf(y, scale(logY)), hoverdistance: 40, ...more });
  }

  pointOf(point) {
    return { line: this.lines[point.data.meta], index: point.pointNumber };
  }

  describe(point) {
    const { line, index } = this.pointOf(point);
    const error = line.error ? ` ± ${short(line.error[index], 2)}` : "";
    const place = `${this.labels.x} ${short(line.x[index], 6)}`;
    return [place, `${line.name} ${short(line.y[index], 6)}${error}`, line.describe?.(index)].filter(Boolean).join(",  ");
  }

  // Lines that share their positions share that column.
  table() {
    const columns = [];
    let positions;
    for (const line of this.lines) {
      if (positions !== (positions = line.x)) columns.push([this.labels.x, line.x]);
      columns.push([line.name, line.y]);
      if (line.error) columns.push([`${line.name} error`, line.error]);
    }
    const rows = Math.max(...columns.map(([, numbers]) => numbers.length));
    return [columns.map(([name]) => name), ...sequence(rows, (row) => columns.map(([, numbers]) => numbers[row]))];
  }
}

// A plot of a table of numbers as colours.
import { sequence, short } from "./numbers.js";
import { Plot, axisOf } from "./plot.js";

// A few hot pixels must not take the whole scale.
function usualLimits(cells, log) {
  const step = 1 + 2 * Math.floor(cells.length / 50000);
  const some = cells.filter((value, i) => i % step === 0 && Number.isFinite(value));
  const sorted = (log ? some.filter((value) => value > 0) : some).sort();
  const spare = Math.floor(sorted.length / 1000);
  const room = log && some.includes(0) ? 4 : 1; // so that single counts stand out from none
  return sorted.length ? [sorted[spare] / room, sorted[sorted.length - 1 - spare]] : [1, 1];
}

function logTicks(low, high) {
  const decades = Math.log10(high / low);
  const digits = decades > 2.5 ? [1] : decades > 0.9 ? [1, 2, 5] : [1, 1.5, 2, 3, 4, 5, 6, 8];
  const ticks = sequence(Math.ceil(decades) + 2, (i) => 10 ** (Math.floor(Math.log10(low)) + i))
    .filter((_, i) => i % Math.ceil(decades / 7) === 0)
    .flatMap((power) => digits.map((digit) => digit * power)).filter((tick) => tick >= low && tick <= high);
  const values = ticks.length > 1 ? ticks : [low, high];
  return { tickvals: values.map(Math.log10), ticktext: values.map((value) => short(value, 3)) };
}

function isEven(positions) {
  const step = (positions.at(-1) - positions[0]) / (positions.length - 1);
  return positions.length > 1 && positions.every((at, i) => Math.abs(at - positions[0] - i * step) <= Math.abs(step) / 200);
}

export class ImagePlot extends Plot {
  constructor(id, page) {
    super(id, page);
    this.inputs = Object.fromEntries(["low", "high", "log"].map((name) => [name, this.foot.querySelector(`.${name}`)]));
    this.foot.addEventListener("change", (event) => {
      event.stopPropagation();
      const { low, high, log } = this.inputs;
      page.choices.set(this.choiceName, { low: low.value, high: high.value, log: log.checked });
      this.draw(this.picture);
    });
  }

  // Each quantity has limits of its own.
  get choiceName() {
    return `${this.element.id} colours of ${this.picture.name}`;
  }

  // Gives the chosen limits, or the usual ones where none is typed, and shows them.
  limits() {
    const chosen = this.page.choices.get(this.choiceName) ?? { low: "", high: "", log: Boolean(this.picture.log) };
    const usual = usualLimits(this.picture.cells, chosen.log);
    this.inputs.log.checked = chosen.log;
    let [low, high] = ["low", "high"].map((name, i) => {
      this.inputs[name].placeholder = short(usual[i], 3);
      if (document.activeElement !== this.inputs[name]) this.inputs[name].value = chosen[name];
      const typed = Number(chosen[name].replace(",", ".").trim() || NaN);
      return Number.isFinite(typed) && (typed > 0 || !chosen.log) ? typed : usual[i];
    });
    if (!(high > low)) high = low + (Math.abs(low) || 1);
    return { low, high, log: chosen.log };
  }

  // A picture is {name, cells, x, y}, with its cells row by row, and each axis as {label, positions}. It may have
  // `log`, `square`, `downwards`, `masked` (a share for each cell), and `more` for Plotly's layout.
  draw(picture) {
    this.picture = picture;
    const { cells, x, y, masked } = picture;
    const [rows, columns] = [y.positions.length, x.positions.length];
    this.element.dataset.cells = `${rows}x${columns}`;
    const { low, high, log } = this.limits();
    const scaled = log ? (value) => Math.log10(Math.max(value, low)) : (value) => value;
    const rowsOf = (all) => sequence(rows, (row) => all.subarray(row * columns, (row + 1) * columns));
    // "fast" draws each cell as one pixel of an image, which the style sheet keeps sharp.
    const grid = { type: "heatmap", x: x.positions, y: y.positions, zsmooth: isEven(x.positions) && isEven(y.positions) && "fast" };
    const traces = [{ ...grid, z: rowsOf(cells.map(scaled)), zmin: scaled(low), zmax: scaled(high), colorscale: "Viridis", hoverinfo: "none",
      colorbar: { thickness: 10, xpad: 4, ypad: 0, outlinewidth: 0, exponentformat: "e", ...(log ? logTicks(low, high) : {}) } }];
    if (masked?.some((share) => share > 0)) {
      traces.push({ ...grid, z: rowsOf(masked.map((share) => (share > 0 ? share : NaN))), zmin: 0, zmax: 1, showscale: false,
        colorscale: [[0, "rgba(225,50,50,0.45)"], [1, "rgba(225,50,50,1)"]], hoverinfo: "skip" });
    }
    const plain = { showgrid: false, constrain: "domain", type: "linear" };
    return this.render(traces, {
      xaxis: axisOf(x.label, plain),
      yaxis: axisOf(y.label, { ...plain, scaleanchor: picture.square ? "x" : undefined, autorange: picture.downwards ? "reversed" : true }),
      ...picture.more,
    });
  }

  pointOf({ pointNumber: [row, column] }) {
    return { row, column, picture: this.picture };
  }

  describe(point) {
    const { row, column } = this.pointOf(point);
    const { name, cells, x, y, masked } = this.picture;
    const cell = row * x.positions.length + column;
    const value = masked?.[cell] === 1 ? "masked" : `${name} ${short(cells[cell], 6)}`;
    return `${value} at ${short(x.positions[column], 5)}, ${short(y.positions[row], 5)}`;
  }

  // The first row has the positions across, and the first column those up.
  table() {
    const { cells, x, y } = this.picture;
    const width = x.positions.length;
    const exact = (value) => (cells instanceof Float32Array ? Number(value.toPrecision(9)) : value);
    return [[`${y.label} \\ ${x.label}`, ...x.positions],
      ...Array.from(y.positions, (at, row) => [at, ...Array.from(cells.subarray(row * width, (row + 1) * width), exact)])];
  }
}

// Gives Plotly's layout for a ring around the point that was clicked.
export function markAt(x, y) {
  const ring = (color, width) => ({ type: "circle", xsizemode: "pixel", ysizemode: "pixel", xanchor: x, yanchor: y,
    x0: -6, x1: 6, y0: -6, y1: 6, line: { color, width } });
  return { shapes: [ring("#000", 3), ring("#fff", 1.5)] };
}

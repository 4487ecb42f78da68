// The waterfall and the trace, which show many frames of one series or of several.
import { CurvePlot } from "./curve_plot.js";
import { ImagePlot } from "./image_plot.js";
import { counted, extent, order, stepFor, withUnits } from "./numbers.js";
import { Panel } from "./page.js";
import { dragged } from "./pattern_panel.js";
import { eachOf } from "./requests.js";

// Gives the names of what each frame has a number for, and the most telling of them.
export function quantitiesOf({ series, range }) {
  const own = range && series.isStored ? [dragged] : [];
  return { names: [...own, "frame", "time", "monitor", ...series.given, ...series.computed], usual: series.computed[0] ?? series.given[0] ?? "time" };
}

export const labelOf = (series, name) => withUnits(name, series.unitsOf(name));

// Some of the frames of several series, which are counted through as if they were one.
export class Frames {
  // It takes at most `most` of those between the ends of `part`, at even steps that are multiples of `every`.
  constructor(spanned, most, { part, every = 1 } = {}) {
    const total = spanned.reduce((sum, series) => sum + series.rows, 0);
    const low = Math.min(Math.max(0, Math.floor(part?.[0] ?? 0)), total - 1);
    const high = Math.max(low + 1, Math.min(total, Math.ceil(part?.[1] ?? total) + 1));
    this.step = every * stepFor((high - low) / every, most);
    this.runs = [];
    this.all = [];
    let offset = 0;
    for (const series of spanned) {
      const start = Math.ceil(Math.max(low - (low % this.step), offset) / this.step) * this.step - offset;
      const first = Math.ceil(start / every) * every;
      const count = Math.ceil((Math.min(series.rows, high - offset) - first) / this.step);
      if (count > 0) this.runs.push({ series, rows: { first, count, step: this.step } });
      for (let i = 0; i < count; ++i) this.all.push({ series, row: first + i * this.step, index: offset + first + i * this.step });
      offset += series.rows;
    }
    this.isPart = low > 0 || high < total;
    this.first = spanned[0];
  }

  // Gives a quantity for each frame. Times count from the first frame.
  async numbers(name, range, ask) {
    if (name === "frame") return Float64Array.from(this.all, (frame) => frame.index);
    const parts = await eachOf(this.runs, ({ series, rows }) => (name === dragged ? series.area(range, rows, ask) : series.value(name, rows, ask)));
    const numbers = joined(parts, Float64Array);
    if (name !== "time") return numbers;
    const [start] = extent([...(await this.first.value(name, { first: 0, count: 256, step: 1 }, ask)), extent(numbers)[0]]);
    return numbers.map((time) => time - start);
  }

  // Gives the ends of the frames whose `positions` lie in a zoomed range.
  within(positions, range) {
    const [low, high] = extent(range);
    const [first, last] = extent(this.all.filter((_, i) => positions[i] >= low && positions[i] <= high).map((frame) => frame.index));
    return first <= last ? [first - this.step, last + this.step] : undefined;
  }

  get note() {
    const series = this.runs.length > 1 ? `${this.runs.length} series. ` : "";
    return series + (this.step > 1 ? `One frame in ${counted(this.step)}. ` : "");
  }
}

function joined(parts, Type) {
  const all = new Type(parts.reduce((sum, part) => sum + part.length, 0));
  parts.reduce((at, part) => (all.set(part, at), at + part.length), 0);
  return all;
}

// A zoom fetches the frames that are then in view.
class HistoryPanel extends Panel {
  zoomsAlong(axis) {
    this.plot.onZoom = (view) => {
      const { frames, positions, name } = this.drawn;
      this.part = view[axis] && (name === "frame" ? extent(view[axis]) : frames.within(positions, view[axis]) ?? this.part);
      this.page.redraw();
    };
  }
}

export class WaterfallPanel extends HistoryPanel {
  constructor(page) {
    super("waterfall", page);
    this.plot = new ImagePlot("waterfall", page);
    this.plot.onClick = ({ row, picture }) => page.pickFrame(picture.frames[row].series.key, picture.frames[row].row);
    this.zoomsAlong("y");
  }

  inputs(page) {
    const { pattern, source } = page.pattern ?? {};
    if (!pattern?.hasRows || pattern.second || source.rows === 0) return undefined;
    const name = this.choices.offer("waterfall-y", quantitiesOf(page).names.filter((one) => one !== dragged), "frame");
    // Only series with the same bins can be stacked.
    const isAlike = (other) => other.name === pattern.name && other.hasRows && other.hasSubtracted === pattern.hasSubtracted &&
      other.bins === pattern.bins && [0, -1].every((end) => other.radial.at(end) === pattern.radial.at(end));
    const spanned = source.isStored ? page.spanned.filter((series) => series.patterns.some(isAlike)) : [source];
    if (this.plot.isOf(spanned[0].key, pattern.name, name)) this.part = undefined;
    return { spanned, pattern, name, unlike: source.isStored ? page.spanned.length - spanned.length : 0, part: this.part, bins: this.plot.view.x,
      subtracted: page.isSubtracted && source.isStored, picked: page.picked?.series && [page.picked.series.key, page.picked.row] };
  }

  async draw({ spanned, pattern, name, unlike, part, bins, subtracted, picked }, ask) {
    const { width, height } = this.plot.room;
    const frames = new Frames(spanned, Math.min(Math.max(height, 256), 1000), { part, every: pattern.every });
    const options = { part: bins && extent(bins), most: Math.min(width, 1000), subtracted };
    const parts = await eachOf(frames.runs, ({ series, rows }) => series.waterfall(pattern, rows, options, ask));
    const positions = await frames.numbers(name, undefined, ask);
    ask.signal.throwIfAborted();
    // Frames that share a position would hide each other, so the last of them stays.
    const sorted = order(positions).filter((i, at, all) => positions[i] !== positions[all[at + 1]]);
    const across = parts[0]?.across ?? [];
    const cells = joined(parts.map((one) => one.cells), Float32Array);
    const marked = picked ? frames.all.findLastIndex(({ series, row }) => series.key === picked[0] && row <= picked[1]) : -1;
    const starts = name === "frame" && frames.runs.length <= 40 ? frames.all.filter((frame, i) => i > 0 && frame.series !== frames.all[i - 1].series) : [];
    const line = (y, color, dash) => ({ type: "line", xref: "paper", x0: 0, x1: 1, y0: y, y1: y, line: { color, dash, width: 1 } });
    this.drawn = { frames, positions, name };
    this.plot.note = sorted.length === 0 ? `No frame has ${name}.`
      : frames.note + (unlike > 0 ? `${unlike} with other bins are left out.` : spanned[0].isStored ? "Click a row for its pattern." : "");
    await this.plot.draw({ name: "intensity", log: true, frames: sorted.map((i) => frames.all[i]),
      cells: joined(sorted.map((i) => cells.subarray(i * across.length, (i + 1) * across.length)), Float32Array),
      x: { label: pattern.label, positions: across }, y: { label: labelOf(spanned[0], name), positions: sorted.map((i) => positions[i]) },
      more: { shapes: [...starts.map((frame) => line(frame.index - frames.step / 2, "#fff", "dot")),
        ...(Number.isFinite(positions[marked]) ? [line(positions[marked], "#ff4d3d", "solid")] : [])] } });
  }
}

export class TracePanel extends HistoryPanel {
  constructor(page) {
    super("trace", page);
    this.plot = new CurvePlot("trace", page);
    this.plot.onClick = ({ line, index }) => page.pickFrame(line.frames[index].series.key, line.frames[index].row);
    this.zoomsAlong("x");
  }

  inputs(page) {
    const { spanned, range } = page;
    if (spanned.length === 0) return undefined;
    const { names, usual } = quantitiesOf(page);
    const [x, y] = [this.choices.offer("trace-x", names, "frame"), this.choices.offer("trace-y", names, usual)];
    const used = [x, y].includes(dragged) ? range : undefined;
    if (this.plot.isOf(spanned[0].key, x, y, used)) this.part = undefined;
    return { spanned, x, y, range: used, part: this.part, error: names.find((name) => name === `${y}_error`) };
  }

  async draw({ spanned, x, y, range, part, error }, ask) {
    const series = spanned.at(-1);
    const every = range ? series.patterns.find((one) => one.name === range.integration).every : 1;
    const frames = new Frames(spanned, x === "frame" || x === "time" ? 4096 : 2048, { part, every });
    const [across, up, errors] = await eachOf([x, y, error], (name) => name && frames.numbers(name, range, ask));
    ask.signal.throwIfAborted();
    const found = up.filter(Number.isFinite).length;
    this.drawn = { frames, positions: across, name: x };
    this.plot.note = frames.note + (found === 0 ? `No frame has ${y}.` : series.isStored ? "Click a point for its pattern." : "");
    const describe = (i) => (spanned.length > 1 || x !== "frame") && `${frames.all[i].series.name}, frame ${counted(frames.all[i].row)}`;
    await this.plot.draw([{ name: y, x: across, y: up, error: errors, frames: frames.all, describe,
      points: (x !== "frame" && x !== "time") || found <= 200 || found < up.length / 2 }], { x: labelOf(series, x), y: labelOf(series, y) });
  }
}

// Any column that has no panel of its own, such as a projection or the fits of a cake's sectors.
export class ColumnPanel extends Panel {
  constructor(page) {
    super("column", page);
    this.plot = new CurvePlot("column", page);
  }

  inputs({ series: shown, picked }) {
    const series = picked?.series ?? shown;
    const name = series?.rows > 0 && this.choices.offer("column-name", series.columnNames);
    return name ? { series, name, row: picked?.series ? picked.row : series.latest } : undefined;
  }

  async draw({ series, name, row }, ask) {
    const { units, axis, positions, numbers } = await series.column(name, row, ask);
    this.plot.isOf(name);
    this.plot.note = `${series.name}, frame ${counted(row)}`;
    await this.plot.draw([{ name, x: positions, y: numbers, points: axis === "index" }], { x: axis, y: withUnits(name, units) });
  }
}

// The map of a value over a scan's grid or over any two values, and the slice of a tomography.
import { byId } from "./choices.js";
import { Frames, labelOf, quantitiesOf } from "./history_panels.js";
import { ImagePlot, markAt } from "./image_plot.js";
import { counted, order, sequence, short } from "./numbers.js";
import { Panel } from "./page.js";
import { dragged } from "./pattern_panel.js";
import { eachOf } from "./requests.js";

// Motors jitter around their steps, so gaps far below the largest ones do not part two positions.
function gridAxis(positions, label) {
  const sorted = Float64Array.from(positions).sort();
  const gaps = sorted.subarray(1).map((value, i) => value - sorted[i]).sort();
  const wide = gaps[Math.max(0, gaps.length - 2)] ?? 0;
  const steps = gaps.filter((gap) => gap > Math.max(wide, gaps.at(-1) / 100) / 4);
  const size = Math.min(512, steps.length + 1);
  const step = (sorted.at(-1) - sorted[0]) / (size - 1) || 1;
  return { label, positions: sequence(sorted.length && size, (i) => sorted[0] + i * step), cell: (value) => Math.round((value - sorted[0]) / step) };
}

// Gives the mean of `z` in each cell of the grid that the frames lie on, and the last frame in each.
function gridded(frames, [across, up, z], labels) {
  const placed = sequence(z.length).filter((i) => Number.isFinite(across[i] + up[i]));
  const [x, y] = [across, up].map((numbers, axis) => gridAxis(placed.map((i) => numbers[i]), labels[axis]));
  const [sums, counts] = [0, 1].map(() => new Float64Array(x.positions.length * y.positions.length));
  const last = [];
  for (const i of placed) {
    const cell = y.cell(up[i]) * x.positions.length + x.cell(across[i]);
    last[cell] = frames.all[i];
    if (!Number.isFinite(z[i])) continue;
    sums[cell] += z[i];
    ++counts[cell];
  }
  const frameAt = (row, column) => (({ series, row: id } = {}) => series && [series.key, id])(last[row * x.positions.length + column]);
  return { x, y, cells: sums.map((sum, cell) => sum / counts[cell]), frameAt };
}

// Marks the point that was clicked for as long as its pattern is shown.
class PointPanel extends Panel {
  markOf({ picked }) {
    return picked && picked === this.picked ? this.mark : undefined;
  }

  setMark({ row, column, picture }) {
    this.picked = this.page.picked;
    this.mark = [picture.x.positions[column], picture.y.positions[row]];
    return this.page.redraw();
  }
}

export class MapPanel extends PointPanel {
  constructor(page) {
    super("map", page);
    this.plot = new ImagePlot("map", page);
    this.plot.onClick = async (point) => {
      const frame = await point.picture.frameAt(point.row, point.column);
      if (!frame) return page.say("No frame lies there: it was lost, or has not come yet.");
      await page.pickFrame(...frame);
      return this.setMark(point);
    };
  }

  inputs(page) {
    const { series, scan, spanned } = page;
    if (!series || !(scan || (series.given.length > 1 && spanned.length > 0))) return undefined;
    const { names, usual } = quantitiesOf(page);
    const z = this.choices.offer("map-z", names, usual);
    const common = { z, range: z === dragged ? page.range : undefined, mark: this.markOf(page) };
    byId("map-axes").hidden = Boolean(scan);
    if (scan) return { ...common, scan, files: scan.isBehind && page.series };
    const axes = names.filter((name) => name !== dragged);
    const given = [...new Set([series.config.scan?.fast.value, series.config.scan?.slow.value, ...(series.config.values ?? []), ...series.given])].filter(Boolean);
    return { ...common, spanned, x: this.choices.offer("map-x", axes, given[0]), y: this.choices.offer("map-y", axes, given[1]) };
  }

  async draw(inputs, ask) {
    const { picture, note } = await (inputs.scan ? this.ofScan(inputs, ask) : this.ofValues(inputs, ask));
    ask.signal.throwIfAborted();
    this.plot.isOf(picture.x.label, picture.y.label);
    this.plot.note = note;
    await this.plot.draw({ ...picture, name: inputs.z, more: inputs.mark && markAt(...inputs.mark) });
  }

  async ofValues({ spanned, x, y, z, range }, ask) {
    const frames = new Frames(spanned, range ? 32768 : 262144);
    const numbers = await eachOf([x, y, z], (name) => frames.numbers(name, range, ask));
    return { picture: gridded(frames, numbers, [x, y].map((name) => labelOf(spanned[0], name))), note: `${frames.note}Click a point for its pattern.` };
  }

  // A scan's positions need not be in order, as with interlaced angles.
  async ofScan({ scan, z, range }, ask) {
    const { config } = this.page.series;
    const { fast, slow } = await scan.axes(ask);
    scan.unread = 0;
    const map = await (range ? scan.gather((series, rows) => series.area(range, rows, ask), ask) : scan.map(z, ask));
    const [columns, rows] = [order(fast), order(slow)];
    const cells = map.map((_, cell) => map[rows[Math.floor(cell / columns.length)] * columns.length + columns[cell % columns.length]]);
    const axis = (name, positions, sorted) => ({ label: config.scan[name].value ?? `${name} axis`, positions: sorted.map((i) => positions[i]) });
    const notes = [scan.counts.off_grid > 0 && `${counted(scan.counts.off_grid)} frames were off the grid.`,
      scan.unread > 0 && `${counted(scan.unread)} points are in no file that can be read.`, scan.step > 1 && `One line in ${scan.step}.`];
    return { note: notes.filter(Boolean).join(" ") || "Click a point for its pattern.",
      picture: { cells, x: axis("fast", fast, columns), y: axis("slow", slow, rows), frameAt: (row, column) => scan.frameAt(rows[row], columns[column]) } };
  }
}

export class SlicePanel extends PointPanel {
  constructor(page) {
    super("slice", page);
    this.plot = new ImagePlot("slice", page);
    this.plot.onClick = (point) => {
      const { row, column, picture: { x, y } } = point;
      page.picked = { scan: page.scan, row, column, voxel: `voxel at ${short(x.positions[column])}, ${short(y.positions[row])}` };
      this.setMark(point);
    };
  }

  inputs(page) {
    const { scan, series } = page;
    if (!scan?.hasSlices) return undefined;
    const range = page.range?.integration === series.config.tomography?.integration ? page.range : undefined;
    const names = scan.sliceNames(series.config);
    const z = this.choices.offer("slice-z", [...(range ? [dragged] : []), ...names], names[0]);
    return { slices: scan.sliceStamp, z, range: z === dragged ? range : undefined, mark: this.markOf(page) };
  }

  async draw({ z, range, mark }, ask) {
    const { scan } = this.page;
    const [x, y] = await scan.sliceAxes(ask);
    const cells = await (range ? scan.sliceOfRange(range, ask) : scan.slice(z, ask));
    ask.signal.throwIfAborted();
    this.plot.note = `From ${counted(scan.counts.projections)} angles. Click a voxel for its pattern.`;
    await this.plot.draw({ name: z, cells, square: true, x: { label: "x", positions: x }, y: { label: "y", positions: y }, more: mark && markAt(...mark) });
  }
}

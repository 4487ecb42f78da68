// The detector's frame with its mask, and the drawing of a further mask. The server sends the part that is in view, with
// as many pixels as the screen has for it, so a zoom goes down to single pixels.
import { byId } from "./choices.js";
import { ImagePlot } from "./image_plot.js";
import { counted, extent, sequence } from "./numbers.js";
import { Panel } from "./page.js";
import { get } from "./requests.js";

const tools = [["drawrect", "rectangle"], ["drawcircle", "ellipse"], ["drawclosedpath", "free hand"], ["zoom", "zoom"]];
const drawnStyle = { line: { color: "#fff", width: 1 }, fillcolor: "#e13232", opacity: 0.6 };

// Gives the corners of one of Plotly's shapes.
function polygonOf({ type, x0, x1, y0, y1, path }) {
  if (type === "rect") return [[x0, y0], [x1, y0], [x1, y1], [x0, y1]];
  if (type === "path") return path.slice(1).replace("Z", "").split("L").map((corner) => corner.split(",").map(Number));
  return sequence(180, (i) => (i * Math.PI) / 90)
    .map((angle) => [(x0 + x1 + (x1 - x0) * Math.cos(angle)) / 2, (y0 + y1 + (y1 - y0) * Math.sin(angle)) / 2]);
}

export class FramePanel extends Panel {
  shapes; // What has been drawn and not yet kept. It is absent unless a mask is being drawn.

  constructor(page) {
    super("frame", page);
    this.plot = new ImagePlot("frame", page);
    this.plot.onZoom = () => page.redraw();
    byId("draw-mask").onclick = () => this.setShapes([]);
    byId("cancel-mask").onclick = () => this.setShapes(undefined);
    byId("undo-shape").onclick = () => this.setShapes(this.shapes.slice(0, -1));
  }

  // The frame fills the window while a mask is drawn.
  setShapes(shapes) {
    if (Boolean(shapes) !== Boolean(this.shapes)) this.section.classList.toggle("expanded", Boolean(shapes));
    this.shapes = shapes;
    byId("mask-controls").hidden = !shapes;
    byId("draw-mask").hidden = Boolean(shapes);
    this.page.redraw();
  }

  get mask() {
    return { shape: [this.shown.height, this.shown.width], polygons: this.shapes.map(polygonOf) };
  }

  // A file with `write.frames` has every frame. Otherwise the daemon has the latest one that it sampled.
  inputs({ series: shown, picked, isLive, isFollowing, looks }) {
    const series = picked?.series ?? shown;
    const isStored = series?.arrays?.["data/data"] && series.rows > 0 && !(isLive && isFollowing && !picked?.series) && !this.shapes;
    if (!series || !(isStored || isLive)) return undefined;
    const [[left, right], [top, bottom]] = ["x", "y"].map((axis) => (this.plot.view[axis] ? extent(this.plot.view[axis]) : []));
    const within = (end) => end === undefined ? undefined : Math.min(Math.max(0, Math.floor(end)), 2 ** 30);
    return { stored: isStored && { series: series.key, row: picked?.series ? picked.row : series.latest }, looks: !isStored && looks,
      part: { left: within(left), right: within(right && right + 1.5), top: within(top), bottom: within(bottom && bottom + 1.5) },
      shapes: this.shapes, tool: this.shapes && this.choices.offer("mask-tool", tools) };
  }

  async draw({ stored, part, shapes, tool }, ask) {
    const { width, height } = this.plot.room;
    const viewport = { ...part, width: Math.min(width, 1024), height: Math.min(height, 1024) };
    const asked = JSON.stringify([stored, viewport]);
    const known = asked === this.asked && this.shown.stamp;
    const reply = await get(stored ? "history/picture" : "live/picture", { ...stored, ...viewport, known }, ask);
    ask.signal.throwIfAborted();
    const marks = JSON.stringify([shapes, tool]);
    if (reply.rows) Object.assign(this, { shown: reply, asked });
    else if (stored) this.plot.note = "That frame was not stored.";
    else if (!this.shown) this.plot.note = "No frame has been looked at yet.";
    if (!this.shown || (!reply.rows && marks === this.marks)) return;
    this.marks = marks;
    const { rows, columns, top, left, side, cells, series, frame } = this.shown;
    const [means, masked] = [0, 1].map((half) => Float32Array.from({ length: rows * columns }, (_, i) => cells[2 * i + half]));
    const middles = (count, first) => sequence(count, (i) => first + i * side + (side - 1) / 2);
    this.plot.isOf(this.shown.height, this.shown.width);
    this.plot.note = (side > 1 ? `Means of ${side} × ${side} pixels. ` : "") + (stored ? "Red is invalid." : "Red is masked.");
    await this.plot.draw({ name: side > 1 ? "mean" : "counts", cells: means, masked, log: true, square: true, downwards: true,
      x: { label: "column", positions: middles(columns, left) }, y: { label: "row", positions: middles(rows, top) },
      more: shapes && { dragmode: tool, newshape: drawnStyle, shapes: shapes.map((shape) => ({ ...shape, ...drawnStyle })) } });
    byId("sample").textContent = `${series}, frame ${counted(frame)}`;
    if (this.isListening || !this.plot.isListening) return;
    this.isListening = true;
    this.plot.element.on("plotly_relayout", (change) => {
      if (change.shapes && this.shapes) this.setShapes(change.shapes.map(({ type, x0, x1, y0, y1, path }) => ({ type, x0, x1, y0, y1, path })));
    });
  }
}

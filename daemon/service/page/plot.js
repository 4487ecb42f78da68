// What every plot has: its zoom, a readout, a note, a download, and a button that fills the window. Plotly draws.
import { byId, make } from "./choices.js";

// Plotly reads some HTML in its labels, so every label goes through this.
export const asText = (text) => String(text).replace(/[&<>]/g, (letter) => `&#${letter.charCodeAt(0)};`);

export const colours = ["#1f5fa8", "#d1661a", "#2b8a3e", "#7048a8", "#0b8793", "#b0308a", "#8a6d1a", "#555555"];

export function axisOf(label, more = {}) {
  return { title: { text: asText(label), standoff: 4 }, automargin: true, zeroline: false, gridcolor: "#e8ecf0",
    showline: true, linecolor: "#b9c3cd", ticks: "outside", ticklen: 3, tickcolor: "#b9c3cd", exponentformat: "e", ...more };
}

// A spreadsheet would run text that begins like a formula.
function csvCell(cell) {
  if (typeof cell !== "string") return Number.isFinite(cell) ? cell : "";
  return `"${cell.replace(/^[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;
}

export class Plot {
  // These are called with the point under a click, and with the new view after a zoom.
  onClick = null;
  onZoom = null;
  // The zoomed range of each axis, as {x, y}. It lasts until the subject changes.
  view = {};

  constructor(id, page) {
    this.page = page;
    this.element = byId(id);
    this.section = this.element.closest("section");
    this.foot = byId("plot-foot").content.firstElementChild.cloneNode(true);
    this.tools = byId("plot-tools").content.firstElementChild.cloneNode(true);
    this.element.after(this.foot);
    this.section.querySelector(".controls").append(this.tools);
    this.foot.id = `${id}-foot`;
    this.tools.id = `${id}-tools`;
    this.foot.querySelector(".limits").hidden = !this.element.classList.contains("image");
    this.tools.querySelector(".download").onclick = () => this.download();
    this.tools.querySelector(".expand").onclick = () => this.section.classList.toggle("expanded");
    // Drawing anew would break off a drag.
    this.element.addEventListener("pointerdown", () => {
      this.released = new Promise((resolve) => {
        for (const end of ["pointerup", "pointercancel", "blur"]) addEventListener(end, () => setTimeout(resolve, 50), { once: true });
      });
    });
    new ResizeObserver(() => this.resized()).observe(this.element);
  }

  set hidden(is) {
    for (const part of [this.element, this.foot, this.tools]) part.hidden = is;
  }

  set note(text) {
    Object.assign(this.foot.querySelector(".note"), { textContent: text, title: text });
  }

  // The room for the data, roughly, in the screen's pixels.
  get room() {
    return { width: Math.max(64, this.element.clientWidth - 120), height: Math.max(64, this.element.clientHeight - 45) };
  }

  resized() {
    if (!this.shown || this.element.clientWidth === 0) return;
    this.render(...this.shown);
    this.page.redraw();
  }

  // Says what the plot is of. Gives whether that is new, in which case the zoom is undone.
  isOf(...subject) {
    const isNew = this.subject !== (this.subject = JSON.stringify(subject));
    if (isNew) this.view = {};
    return isNew;
  }

  async render(traces, layout) {
    this.shown = [traces, layout];
    await this.released;
    if (this.shown[0] !== traces || this.element.clientWidth === 0) return;
    const whole = { width: this.element.clientWidth, height: this.element.clientHeight, margin: { l: 52, r: 8, t: 6, b: 36 },
      font: { family: "system-ui, sans-serif", size: 12, color: "#1c242c" }, showlegend: false, hovermode: "closest",
      ...structuredClone(layout) };
    for (const [name, range] of Object.entries(this.view)) Object.assign(whole[`${name}axis`], { range: [...range], autorange: false });
    await Plotly.react(this.element, traces, whole, { displayModeBar: false, showTips: false, doubleClick: false,
      scrollZoom: this.section.classList.contains("expanded"), showAxisRangeEntryBoxes: false });
    if (!this.isListening) this.listen();
  }

  listen() {
    this.isListening = true;
    const readout = this.foot.querySelector("output");
    const say = (text) => {
      readout.textContent = text;
      readout.hidden = !text;
      this.foot.querySelector(".note").hidden = Boolean(text);
    };
    this.element.on("plotly_hover", ({ points }) => say(this.describe(points[0])));
    this.element.on("plotly_unhover", () => say(""));
    // The first click of a double click must not count as one.
    this.element.on("plotly_click", ({ points }) => {
      const point = this.pointOf(points[0]);
      clearTimeout(this.clicking);
      if (Object.keys(this.view).length === 0) this.onClick?.(point);
      else this.clicking = setTimeout(() => this.onClick?.(point), 250);
    });
    this.element.on("plotly_doubleclick", () => {
      setTimeout(() => clearTimeout(this.clicking));
      this.view = {};
      this.render(...this.shown);
      this.onZoom?.(this.view);
    });
    this.element.on("plotly_relayout", (change) => {
      const zoomed = ["x", "y"].filter((name) => Object.keys(change).some((key) => key.startsWith(`${name}axis.range`)));
      for (const name of zoomed) this.view[name] = [...this.element.layout[`${name}axis`].range];
      if (zoomed.length > 0) this.onZoom?.(this.view);
    });
  }

  download() {
    const text = this.table().map((row) => row.map(csvCell).join(",")).join("\n");
    const address = URL.createObjectURL(new Blob([text, "\n"], { type: "text/csv" }));
    const name = `${this.page.series?.name ?? "scan"}-${this.element.id}`.replace(/[^\p{L}\p{N}_-]+/gu, "_");
    make("a", { href: address, download: `${name}.csv` }).click();
    setTimeout(() => URL.revokeObjectURL(address), 60000);
  }
}

// The curve or cake of the latest frame, or of what was clicked, with its fits, the pinned curves and the dragged range.
import { byId, make } from "./choices.js";
import { CurvePlot } from "./curve_plot.js";
import { ImagePlot } from "./image_plot.js";
import { counted, extent, floats, interpolation, short } from "./numbers.js";
import { captionOf, fitLines, phaseMarks, stretchOf } from "./overlays.js";
import { Panel } from "./page.js";
import { colours } from "./plot.js";

export const dragged = "dragged range";
const mostPins = 7;

// Takes a pinned curve off another. Their errors add in quadrature.
function difference(line, pin) {
  const [level, error] = [pin.y, pin.error].map((numbers) => numbers && interpolation(floats(pin.x), floats(numbers)));
  return { ...line, name: `${line.name} less ${pin.name}`, y: line.y.map((value, i) => value - level(line.x[i])),
    error: line.error && error ? line.error.map((own, i) => Math.hypot(own, error(line.x[i]))) : line.error };
}

export class PatternPanel extends Panel {
  constructor(page) {
    super("pattern", page);
    this.plot = this.curves = new CurvePlot("pattern", page);
    this.cake = new ImagePlot("cake", page);
    byId("unpick").onclick = () => page.pick(undefined);
    byId("pin").onclick = () => this.pin();
    byId("drop-range").onclick = () => this.setRange(undefined);
  }

  get pins() {
    return this.choices.get("pins") ?? [];
  }

  // `pinChanges` stands for the pins among the inputs, since they are long.
  set pins(pins) {
    this.choices.set("pins", pins);
    this.pinChanges = (this.pinChanges ?? 0) + 1;
    this.page.redraw();
  }

  pin() {
    if (this.pins.length === mostPins) return this.page.say(`At most ${mostPins} curves can be pinned.`);
    const { name, x, y, error } = this.own;
    const colour = colours.slice(1).find((one) => !this.pins.some((pin) => pin.colour === one));
    this.pins = [...this.pins, { name, colour, label: this.curves.labels.x, x: [...x], y: [...y], error: error && [...error] }];
  }

  showPins(label) {
    const changed = (pin, change) => (this.pins = this.pins.flatMap((one) => change(one, one === pin)));
    byId("pins").hidden = this.pins.length === 0;
    const key = JSON.stringify([label, this.pinChanges]);
    if (this.pinsShown === (this.pinsShown = key)) return;
    byId("pins").replaceChildren(...this.pins.map((pin) => {
      const chip = make("span", { className: "pin", title: pin.label === label ? pin.name : `It has another axis: ${pin.label}` });
      chip.style.borderColor = pin.label === label ? pin.colour : "#dde2e7";
      chip.append(make("span", { className: "cut", textContent: pin.name }),
        make("button", { className: "subtract", textContent: "Subtract", ariaPressed: String(Boolean(pin.subtracts)), disabled: pin.label !== label,
          onclick: () => changed(pin, (one, isIt) => [{ ...one, subtracts: isIt && !one.subtracts }]) }),
        make("button", { className: "remove", textContent: "×", title: "Unpin", onclick: () => changed(pin, (one, isIt) => (isIt ? [] : [one])) }));
      return chip;
    }));
  }

  // A new range is at once what the trace, the map and the slice show.
  setRange(ends) {
    const { pattern } = this.page.pattern;
    const [low, high] = extent(pattern.radial);
    const digits = ends && Math.min(15, Math.max(0, 2 - Math.floor(Math.log10(Math.abs(ends[1] - ends[0]) || 1))));
    const inside = ends?.toSorted((a, b) => a - b).map((end) => Number(Math.min(Math.max(end, low), high).toFixed(digits)));
    if (inside && !(inside[1] > inside[0])) return;
    this.choices.set("range", inside && { integration: pattern.name, label: pattern.label, ends: inside });
    for (const id of inside ? ["trace-y", "map-z", "slice-z"] : []) this.choices.set(id, dragged);
    this.page.redraw();
  }

  inputs({ pattern: chosen, picked, range, isSubtracted, series }) {
    if (!chosen) return undefined;
    const { choices } = this;
    const pickedPattern = picked?.series?.patterns.find((one) => one.name === chosen.pattern.name && one.hasRows);
    const [source, pattern] = pickedPattern ? [picked.series, pickedPattern] : [chosen.source, chosen.pattern];
    const voxel = picked?.voxel && series.config.tomography?.integration === pattern.name ? picked : undefined;
    const isSmallAngle = Boolean(pattern.settings.fits?.some((fit) => fit.model === "guinier"));
    return { source, pattern, voxel, row: pickedPattern && picked.row, range: range?.integration === pattern.name ? range : undefined,
      mean: choices.checked("mean", false, Boolean(pattern.hasMean && pattern.hasRows && source.closed && !picked)) || !pattern.hasRows,
      subtracted: isSubtracted && pattern.hasSubtracted, logX: choices.checked("log-x", isSmallAngle, !pattern.second),
      logY: choices.checked("log-y", !series.config.tomography, !pattern.second), pinChanges: this.pinChanges, isPicked: Boolean(picked),
      drag: choices.offer("drag", [["zoom", "drag zooms"], ["select", "drag picks a range"]], series.config.scan ? "select" : "zoom") };
  }

  async draw(inputs, ask) {
    const { source, pattern, voxel, mean, subtracted, range } = inputs;
    const wanted = inputs.row ?? (await source.latestOf(pattern, ask));
    const row = source.isStored ? wanted - (wanted % pattern.every) : wanted;
    const name = voxel?.voxel ?? `${source.name}, ${mean ? "mean" : `frame ${counted(row)}`}`;
    const data = await (voxel ? voxel.scan.voxel(voxel, ask) : source[pattern.second ? "cake" : "curve"](pattern, { row, mean, subtracted }, ask));
    const needsGuides = !pattern.second && (pattern.settings.fits || pattern.settings.phases);
    if (needsGuides && this.guidesOf !== `${source.key} ${pattern.name}`) {
      this.guides = await source.guides(pattern, ask);
      this.guidesOf = `${source.key} ${pattern.name}`;
    }
    ask.signal.throwIfAborted();

    this.plot = pattern.second ? this.cake : this.curves;
    [this.curves.hidden, this.cake.hidden] = [Boolean(pattern.second), !pattern.second];
    byId("drag").hidden = byId("pin").hidden = Boolean(pattern.second);
    byId("unpick").hidden = !inputs.isPicked;
    byId("range-controls").hidden = !range;
    if (range) byId("range-text").textContent = `Range: ${short(range.ends[0], 6)} to ${short(range.ends[1], 6)}`;
    this.showPins(pattern.label);
    if (pattern.second) {
      this.cake.isOf(pattern.name, pattern.label);
      await this.cake.draw({ name: "intensity", cells: data.cells, log: true, square: Boolean(pattern.settings.second_axis),
        x: { label: pattern.label, positions: data.across }, y: { label: pattern.second.label, positions: data.up } });
    } else {
      await this.drawCurve(name, data, needsGuides ? this.guides : { q: [], phases: [] }, inputs);
    }
    Object.assign(byId("shown"), { textContent: name, title: name });
  }

  async drawCurve(name, { radial, intensity, sigma, values }, guides, { pattern, subtracted, voxel, range, logX, logY, drag }) {
    this.own = { name, x: radial ?? pattern.radial, y: intensity, error: sigma, colour: colours[0] };
    const pins = this.pins.filter((pin) => pin.label === pattern.label);
    const taken = pins.find((pin) => pin.subtracts);
    const others = pins.filter((pin) => pin !== taken).map((pin) => ({ name: pin.name, colour: pin.colour, x: floats(pin.x), y: floats(pin.y), width: 1 }));
    const lines = [this.own, ...others].map((line) => (taken ? difference(line, taken) : line));
    // The fits are of the curve less its background, if it has one.
    const fits = !taken && (voxel || subtracted === pattern.hasSubtracted) ? fitLines(pattern, guides, values) : [];
    const phases = phaseMarks(pattern, guides, values);
    const stretches = [...(pattern.settings.windows ?? []).map((window) => stretchOf(window.range, "#1f5fa818", pattern)),
      ...(range ? [stretchOf(range.ends, "#ffc83d70", pattern)] : [])];
    const isLog = logY && !taken;
    const [low, high] = extent(lines[0].y);
    const isBlank = !(low <= high);
    this.curves.isOf(pattern.name, pattern.label, logX, isLog, Boolean(taken));
    this.curves.note = isBlank ? "This has no intensities: its frame was lost, or lacks a monitor or a background."
      : taken && logY ? "A difference can be negative, so its scale is linear."
      : drag === "zoom" ? "Drag to zoom, double-click to go back." : "Drag over a peak to trace, map or reconstruct its area.";
    await this.curves.draw([...lines, ...fits], { x: pattern.label, y: taken ? "difference" : "intensity", logX, logY: isLog,
      more: { dragmode: drag, selectdirection: "h", hovermode: others.length > 0 ? "closest" : "x",
        shapes: [...stretches, ...phases.flatMap((phase) => phase.shapes)], annotations: captionOf([...phases, ...fits], phases.length) } });
    if (this.isListening || !this.curves.isListening) return;
    this.isListening = true;
    this.curves.element.on("plotly_selected", (selection) => selection?.range && this.setRange(selection.range.x));
  }
}

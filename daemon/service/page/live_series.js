// The latest series as the daemon's memory has it, for whatever no file holds. It offers what StoredSeries does, but
// has only the latest frame's curves, and one frame in every few of a long series.
import { floats, sequence, stepFor, withUnits } from "./numbers.js";
import { get } from "./requests.js";
import { isOtherGroup, settingsOf, sortedValues } from "./stored_series.js";

const waterfallRows = 512;

// Reads a table of routes.cpp.
function table(buffer) {
  const numbers = new Float64Array(buffer);
  return { rows: numbers[0], columns: numbers[1], step: numbers[2], cells: numbers.subarray(3) };
}

export class LiveSeries {
  // Gives nothing before the first frame.
  static async open(ask) {
    const state = await get("live/state", {}, ask);
    return state.series === undefined ? undefined : new LiveSeries(state);
  }

  constructor(state) {
    const { key, config, frame } = state;
    Object.assign(this, { state, key, config, name: state.series, latest: frame, rows: frame + 1, stamp: `${key} ${state.changes}` });
    Object.assign(this, sortedValues(config, state.values));
    this.patterns = state.patterns.map(({ name, quantity, units, radial, azimuthal, second_quantity, second_units }) => {
      const settings = settingsOf(config, name);
      return { name, settings, label: withUnits(quantity, units), radial: floats(radial), hasRows: true,
        second: azimuthal.length > 0 ? { label: withUnits(second_quantity, second_units), positions: floats(azimuthal) } : undefined,
        every: stepFor(this.rows, waterfallRows), hasSubtracted: azimuthal.length === 0 && Boolean(this.cell(`${name}_subtracted/intensity`)) };
    });
    this.columnNames = state.columns.map((one) => one.name).filter((name) => isOtherGroup(config, name.split("/")[0]));
  }

  cell(name) {
    return this.state.columns.find((one) => one.name === name);
  }

  unitsOf(value) {
    return value === "time" ? "s" : undefined;
  }

  latestOf() {
    return this.latest;
  }

  curve(pattern, { subtracted }) {
    const values = Object.fromEntries(this.state.values.map((name, i) => [name, this.state.latest_values[i] ?? NaN]));
    const { intensity, sigma } = this.state.patterns[this.patterns.indexOf(pattern)];
    if (!subtracted) return { values, intensity: floats(intensity), sigma: sigma.length > 0 ? floats(sigma) : undefined };
    const [net, error] = ["intensity", "sigma"].map((name) => this.cell(`${pattern.name}_subtracted/${name}`));
    return { values, radial: floats(net.positions), intensity: floats(net.numbers), sigma: sigma.length > 0 ? floats(error.numbers) : undefined };
  }

  cake(pattern) {
    return { cells: this.curve(pattern, {}).intensity, across: pattern.radial, up: pattern.second.positions };
  }

  async waterfall(pattern, rows, _, ask) {
    const kept = await get("live/waterfall", { pattern: this.patterns.indexOf(pattern) }, ask, table);
    const cells = new Float32Array(rows.count * kept.columns).fill(NaN);
    for (let i = 0; i < rows.count; ++i) {
      const row = Math.floor((rows.first + i * rows.step) / kept.step);
      cells.set(kept.cells.subarray(row * kept.columns, (row + 1) * kept.columns), i * kept.columns);
    }
    const { radial } = pattern;
    const middle = (i) => ((i + 0.5) * radial.length) / kept.columns - 0.5;
    const between = (at) => radial[Math.floor(at)] + (at % 1) * (radial[Math.ceil(at)] - radial[Math.floor(at)]);
    return { cells, across: sequence(kept.columns, (i) => between(middle(i))) };
  }

  async value(name, rows, ask) {
    const index = this.state.values.indexOf(name);
    const kept = index < 0 ? undefined : await get("live/values", { x: 0, y: index }, ask, table);
    return Float64Array.from({ length: rows.count }, (_, i) => {
      const row = rows.first + i * rows.step;
      return kept && row % kept.step === 0 ? kept.cells[3 * (row / kept.step) + 1] : NaN;
    });
  }

  async guides(pattern, ask) {
    return get("live/guides", { pattern: pattern.name }, ask);
  }

  g2() {
    const arrays = Object.entries(this.state.g2).map(([name, numbers]) => [name, floats(numbers)]);
    return this.state.g2.lags?.length > 0 ? Object.fromEntries(arrays) : undefined;
  }

  column(name) {
    const cell = this.cell(name);
    return { ...cell, numbers: floats(cell.numbers) };
  }
}

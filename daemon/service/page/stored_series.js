// A series as its result file has it. LiveSeries offers the same from the daemon's memory.
import { floats, sequence, withUnits } from "./numbers.js";
import { get, getOnce } from "./requests.js";

export const mostCurveBins = 16384;
const groupsWithPanels = ["values", "events", "xpcs", "images", "data", "scan", "tomography"];

export const settingsOf = (config, name) => config.integrations?.find((one) => one.name === name) ?? { name };

// Says whether a group of columns has no panel of its own.
export function isOtherGroup(config, group) {
  const integrations = (config.integrations ?? []).flatMap(({ name }) => [name, `${name}_subtracted`]);
  return ![...groupsWithPanels, ...integrations].includes(group);
}

// Sorts the names of values into those that came with the frames and those that the config computes.
export function sortedValues(config, names) {
  const lists = [...["phases", "fits", "windows"].flatMap((key) => (config.integrations ?? []).map((one) => one[key])), config.scalars];
  const sources = [...lists.flatMap((list) => (list ?? []).map((one) => one.name)), "fill_factor"];
  const sourceOf = (name) => (config.values?.includes(name) ? -1 : sources.findIndex((one) => name === one || name.startsWith(`${one}_`)));
  const telling = ["_fraction", "_center", "_rg"];
  const rank = (name) => (name.endsWith("_error") ? 2 * sources.length : 0) + 2 * sourceOf(name) +
    (sources.includes(name) || telling.some((end) => name.endsWith(end)) ? 0 : 1);
  const others = names.filter((name) => !["frame", "time", "monitor"].includes(name));
  return { given: others.filter((name) => sourceOf(name) < 0),
    computed: others.filter((name) => sourceOf(name) >= 0).sort((a, b) => rank(a) - rank(b)) };
}

export class StoredSeries {
  isStored = true;

  static async open(listed, ask) {
    const series = new StoredSeries();
    const { name, sample, config, arrays } = await get("history/layout", { series: listed.key }, ask);
    Object.assign(series, { key: listed.key, name: name || listed.name, sample, config, arrays });
    Object.assign(series, sortedValues(config, series.namesIn("values")));
    const axes = Object.keys(arrays).filter((path) => /^[^/]+\/(data|series_average)\/radial_axis$/.test(path) && !path.startsWith("tomography/"));
    const names = new Set([...(config.integrations ?? []).map((one) => one.name), ...axes.map((path) => path.split("/")[0])]);
    series.patterns = [];
    for (const one of names) {
      const axis = axes.find((path) => path.startsWith(`${one}/`));
      if (axis) series.patterns.push(await series.describePattern(one, axis, ask));
    }
    return series;
  }

  namesIn(group) {
    return Object.keys(this.arrays).filter((path) => path.startsWith(`${group}/`)).map((path) => path.slice(group.length + 1));
  }

  unitsOf(value) {
    return this.arrays[`values/${value}`]?.units;
  }

  // What a closed file gives never changes.
  get(route, parameters, ask) {
    return (this.closed ? getOnce : get)(`history/${route}`, { series: this.key, ...parameters }, ask);
  }

  async list(path, ask, step = 1) {
    return this.arrays[path] ? (await this.get("block", { path, step, exact: true }, ask)).cells : undefined;
  }

  async describePattern(name, axis, ask) {
    const settings = settingsOf(this.config, name);
    const { sizes: [bins], units, long_name: quantity } = this.arrays[axis];
    const group = axis.slice(0, axis.lastIndexOf("/"));
    const secondName = this.namesIn(group).find((one) => one.endsWith("_axis") && one !== "radial_axis");
    const second = this.arrays[`${group}/${secondName}`];
    const thinning = Math.ceil(bins / mostCurveBins);
    return { name, settings, axis, bins, thinning, label: withUnits(quantity, units), radial: await this.list(axis, ask, thinning),
      second: second && { positions: await this.list(`${group}/${secondName}`, ask),
        label: settings.second_axis ? withUnits(second.long_name, second.units) : "azimuth (degrees)" },
      every: settings.write?.every || 1, hasRows: `${name}/data/I` in this.arrays,
      hasMean: `${name}/series_average/I` in this.arrays, hasSubtracted: `${name}_subtracted/intensity` in this.arrays };
  }

  // Looks how far the file has got. `stamp` changes whenever there is something new.
  async update(ask, totals) {
    if (this.closed) return;
    this.progress = await get("history/progress", { series: this.key, totals }, ask);
    this.latest = this.progress.latest;
    this.rows = this.latest === null ? 0 : this.latest + 1;
    this.stamp = [this.key, this.rows, this.progress.closed, this.progress.totals?.done].join();
    this.closed = this.progress.closed;
  }

  // Not every frame's pattern need be stored.
  async latestOf(pattern, ask) {
    return pattern.every === 1 ? this.latest : (await this.get("progress", { every: pattern.every }, ask)).latest;
  }

  pathOf(pattern, subtracted) {
    return subtracted ? `${pattern.name}_subtracted/intensity` : `${pattern.name}/data/I`;
  }

  // Gives the curve of a row, or the series' mean, with its errors and the values that belong to it.
  async curve(pattern, { row, mean, subtracted }, ask) {
    const group = `${pattern.name}/${mean ? "series_average" : "data"}`;
    const plain = subtracted && !mean ? [this.pathOf(pattern, true), `${pattern.name}_subtracted/sigma`]
      : (subtracted ? ["subtracted", "subtracted_errors"] : ["I", "I_errors"]).map((name) => `${group}/${name}`);
    const path = [...plain, `${group}/count`];
    const values = mean ? `${group}/values` : "values";
    const found = await this.get("row", { row: mean ? 0 : row, path, group: values }, ask);
    const [intensity, sigma, count] = path.map((one) => found[one] && floats(found[one]));
    return { intensity: (intensity ?? floats(pattern.radial).fill(NaN)).map((value, bin) => (count?.[bin] === 0 ? NaN : value)), sigma,
      values: Object.fromEntries(this.namesIn(values).map((name) => [name, found[`${values}/${name}`] ?? NaN])) };
  }

  async cake(pattern, { row, mean, subtracted }, ask) {
    const group = `${pattern.name}/${mean ? "series_average" : "data"}`;
    const [step, pool] = [pattern.second.positions.length, pattern.bins].map((size) => Math.ceil(size / 1000));
    const table = async (path) => this.arrays[path] && (await this.get("block", { path, index: mean ? 0 : row, step, pool }, ask)).cells;
    const cells = await table(mean ? `${group}/${subtracted ? "subtracted" : "I"}` : this.pathOf(pattern, subtracted));
    const counts = await table(`${group}/count`);
    return { cells: cells.map((value, i) => (counts?.[i] === 0 ? NaN : value)), across: this.pooled(pattern, 0, pattern.bins, pool),
      up: pattern.second.positions.filter((_, i) => i % step === 0) };
  }

  // Gives the middle of each run of `pool` bins. A last run that is cut short counts as whole, so the steps stay even.
  pooled({ radial, thinning }, left, columns, pool) {
    return sequence(Math.ceil(columns / pool), (i) => {
      const at = (left + i * pool + (pool - 1) / 2) / thinning;
      const below = Math.max(0, Math.min(Math.floor(at), radial.length - 2));
      return radial[below] + (at - below) * ((radial[below + 1] ?? radial[below]) - radial[below]);
    });
  }

  // `rows` is {first, count, step}. Gives the curves between the ends of `part`, in at most `most` columns.
  async waterfall(pattern, rows, { part, most, subtracted }, ask) {
    const inside = part ? sequence(pattern.radial.length).filter((i) => pattern.radial[i] >= part[0] && pattern.radial[i] <= part[1]) : [];
    const left = Math.max(0, (inside[0] ?? 0) - 1) * pattern.thinning;
    const columns = Math.min(pattern.bins, ((inside.at(-1) ?? pattern.bins) + 2) * pattern.thinning) - left;
    const pool = Math.ceil(columns / most);
    const { cells } = await this.get("block", { path: this.pathOf(pattern, subtracted), ...rows, left, columns, pool }, ask);
    return { cells, across: this.pooled(pattern, left, columns, pool) };
  }

  async value(name, rows, ask) {
    if (!this.arrays[`values/${name}`]) return new Float64Array(rows.count).fill(NaN);
    return (await this.get("block", { path: `values/${name}`, ...rows }, ask)).cells;
  }

  // Gives the area of a dragged range in each of the rows.
  async area({ integration, ends, baseline, subtracted }, rows, ask) {
    const pattern = this.patterns.find((one) => one.name === integration && one.hasRows);
    if (!pattern) return new Float64Array(rows.count).fill(NaN);
    const path = this.pathOf(pattern, subtracted && pattern.hasSubtracted);
    return (await this.get("range", { path, axis: pattern.axis, range: JSON.stringify(ends), baseline, ...rows }, ask)).cells;
  }

  async guides(pattern, ask) {
    return getOnce("history/guides", { series: this.key, pattern: pattern.name, axis: pattern.axis }, ask);
  }

  // Gives g2 in the form of its message, or nothing.
  async g2(ask) {
    const lags = await this.list("xpcs/data/delay_difference", ask);
    if (!lags?.length) return undefined;
    const regions = this.arrays["xpcs/data/g2"].sizes[1];
    const byRegion = async (path) => {
      const { cells } = await this.get("block", { path, count: lags.length, exact: true }, ask);
      return cells.map((_, i) => cells[(i % lags.length) * regions + Math.floor(i / lags.length)]);
    };
    const g2 = { lags, g2: await byRegion("xpcs/data/g2"), g2_err: await byRegion("xpcs/data/g2_derr"),
      lag_times: await this.list("xpcs/data/delay_time", ask), frames_used: await this.list("xpcs/data/frames_used", ask),
      radial: await this.list("xpcs/instrument/masks/dynamic_q_list", ask), units: this.arrays["xpcs/instrument/masks/dynamic_q_list"]?.units };
    for (const name of this.namesIn("xpcs/fit")) g2[`fit_${name}`] = await this.list(`xpcs/fit/${name}`, ask);
    return g2;
  }

  get columnNames() {
    return Object.entries(this.arrays).filter(([path, { sizes }]) =>
      sizes.length === 2 && path.split("/").length === 2 && isOtherGroup(this.config, path.split("/")[0])).map(([path]) => path);
  }

  async column(path, row, ask) {
    const { sizes: [, size], units } = this.arrays[path];
    const group = path.split("/")[0];
    const axis = this.namesIn(group).find((name) => name.endsWith("_axis") && this.arrays[`${group}/${name}`].sizes[0] === size);
    const numbers = floats((await this.get("row", { row, path }, ask))[path]);
    const step = Math.ceil(size / mostCurveBins);
    return { units, numbers, axis: axis?.replace(/_axis$/, "") ?? "index",
      positions: axis ? await this.list(`${group}/${axis}`, ask, step) : sequence(numbers.length, (i) => i * step) };
  }
}

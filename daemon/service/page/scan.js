// The maps and slices of a scan: the daemon's latest from its memory, or one that a result file holds.
import { extent, floats, sequence } from "./numbers.js";
import { eachOf, get } from "./requests.js";
import { sortedValues } from "./stored_series.js";

const mostCells = 2 ** 20;
const rowsInRequest = 32768;

const allBins = "mean of all bins";

export class Scan {
  // `keys` has the key of each of the scan's series, and `sizes` those of its arrays by their paths.
  constructor(page, fetch, { keys, sizes, counts, stamp, sliceStamp }) {
    Object.assign(this, { page, fetch, keys, sizes, counts, stamp, sliceStamp });
    const [lines, points] = sizes["scan/id"] ?? [0, 0];
    // A larger map is thinned.
    this.step = Math.ceil((lines * points) / mostCells);
    this.hasSlices = sizes["tomography/data/slices"]?.[0] > 0;
  }

  // Gives the daemon's latest scan, or the `former` if that has not changed.
  static async latest(page, former) {
    const { version, series: keys, sizes, counts } = await get("live/scan", { known: former?.stamp });
    if (!sizes) return former;
    const fetch = (route, parameters, ask) => get(`live/${route}`, parameters, ask);
    return new Scan(page, fetch, { keys, sizes, counts, stamp: version, sliceStamp: version.split(" ")[1] });
  }

  // Gives the scan that a series' file holds, if it holds one. Its other series are found by their names.
  static async stored(page, series, ask) {
    const { scan, slices } = series.progress;
    if (!(scan[0] > 0)) return undefined;
    const sizes = { ...Object.fromEntries(Object.entries(series.arrays).map(([path, array]) => [path, array.sizes])), "scan/id": scan, "tomography/data/slices": slices };
    const names = await series.get("scan_series", {}, ask);
    const keys = [];
    let before = page.listed.slice(0, page.listed.findIndex((one) => one.key === series.key) + 1);
    for (let number = names.length - 1; number >= 0; --number) {
      const found = (before.findLast((one) => one.name === names[number]) ?? page.listed.find((one) => one.name === names[number]));
      keys[number] = found?.key;
      before = before.filter((one) => one !== found);
    }
    const path = ["scan/lines_done", "scan/off_grid", "tomography/projections"];
    const counts = Object.entries(await series.get("row", { path }, ask)).map(([name, count]) => [name.split("/")[1], count]);
    return new Scan(page, (...request) => series.get(...request),
      { keys: names.length > 1 ? keys : [series.key], sizes, counts: Object.fromEntries(counts), stamp: series.stamp, sliceStamp: series.stamp });
  }

  async cells(path, parameters, ask) {
    return (await this.fetch("block", { path, ...parameters }, ask)).cells;
  }

  async axes(ask) {
    return { fast: await this.cells("scan/data/fast_axis", {}, ask), slow: await this.cells("scan/data/slow_axis", { step: this.step }, ask) };
  }

  // Gives a value's map. Times count from the first.
  async map(name, ask) {
    const path = name === "frame" ? "scan/id" : `scan/data/${name}`;
    if (name === "frame" || !this.sizes[path]) return this.gather((series, rows) => (name === "frame" ? sequence(rows.count, (i) => rows.first + i) : series.value(name, rows, ask)), ask);
    const cells = await this.cells(path, { step: this.step, exact: name === "time" }, ask);
    const [start] = name === "time" ? extent(cells) : [0];
    return start ? cells.map((time) => time - start) : cells;
  }

  // Makes a map of what `numbersOf(series, rows)` gives for the frames of the scan's series.
  async gather(numbersOf, ask) {
    const [numbers, ids] = await eachOf(["scan/series", "scan/id"], (path) => this.cells(path, { step: this.step, exact: true }, ask));
    const runs = new Map();
    numbers.forEach((number, cell) => {
      if (!(number > 0)) return;
      const name = number * 2 ** 20 + Math.floor(ids[cell] / rowsInRequest);
      if (!runs.has(name)) runs.set(name, []);
      runs.get(name).push(cell);
    });
    const map = new Float64Array(ids.length).fill(NaN);
    this.unread = 0;
    await eachOf([...runs.values()], async (cells) => {
      const series = await this.page.stored(this.keys[numbers[cells[0]] - 1], ask);
      const [first, last] = extent(cells.map((cell) => ids[cell]));
      // A growing file is a little behind the map.
      this.isBehind ||= Boolean(series && !series.closed);
      if (!series) return (this.unread += cells.length);
      const found = await numbersOf(series, { first, count: last + 1 - first, step: 1 });
      return cells.forEach((cell) => (map[cell] = found[ids[cell] - first]));
    });
    return map;
  }

  // Gives the frame that lies at a point as [the key of its series, its id], or nothing.
  async frameAt(row, column) {
    const found = await this.fetch("point", { row: row * this.step, column, path: ["scan/series", "scan/id"] }, { click: true });
    return found["scan/series"] > 0 ? [this.keys[found["scan/series"] - 1], found["scan/id"]] : undefined;
  }

  sliceNames(config) {
    const names = Object.keys(this.sizes).filter((path) => path.startsWith("tomography/maps/")).map((path) => path.split("/").slice(2).join("/"));
    return [allBins, ...sortedValues(config, names).computed];
  }

  async sliceAxes(ask) {
    return eachOf(["x", "y"], (name) => this.cells(`tomography/data/${name}_axis`, {}, ask));
  }

  async slice(name, ask) {
    return this.cells(name === allBins ? "tomography/total" : `tomography/maps/${name}`, {}, ask);
  }

  async sliceOfRange({ ends, baseline }, ask) {
    const parameters = { path: "tomography/data/slices", axis: "tomography/data/radial_axis", range: JSON.stringify(ends), baseline };
    return (await this.fetch("range", parameters, ask)).cells;
  }

  // Gives a voxel's pattern in the form of a frame's.
  async voxel({ row, column }, ask) {
    const [path, group] = ["tomography/data/slices", "tomography/maps"];
    const { [path]: intensity, ...values } = await this.fetch("point", { row, column, path, group }, ask);
    return { intensity: floats(intensity), values: Object.fromEntries(Object.entries(values).map(([name, value]) => [name.slice(group.length + 1), value ?? NaN])) };
  }
}

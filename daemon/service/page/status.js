// The rates, and the tables of the daemon's tab, from /stats and /series. Users' text goes in as text alone.
import { byId } from "./choices.js";
import { clock } from "./numbers.js";

export const losses = ["corrupt", "refused", "shed", "missing"];
export const isFlawed = (verdict) => verdict !== null && verdict !== "whole" && verdict !== "part";

// A cell is a value, or [value, whether it is bad news].
function fill(id, heads, rows) {
  const line = (tag, cells) => {
    const row = document.createElement("tr");
    for (const [value, bad] of cells.map((cell) => (Array.isArray(cell) ? cell : [cell]))) {
      row.append(Object.assign(document.createElement(tag), { textContent: value ?? "", className: bad ? "bad" : "" }));
    }
    return row;
  };
  const lines = [line("th", heads), ...rows.map((cells) => line("td", cells))];
  // An unchanged table stays, so that its text can be selected.
  if (byId(id).textContent !== lines.map((row) => row.textContent).join("")) byId(id).replaceChildren(...lines);
}

let history = [];

function showRates(stats) {
  history = [...history.filter((one) => one.run === stats.run).slice(-5), stats];
  const seconds = stats.uptime_s - history[0].uptime_s;
  if (seconds <= 0) return;
  const frames = (stats.frames.done - history[0].frames.done) / seconds;
  const megabytes = (stats.bytes_received - history[0].bytes_received) / seconds / 1e6;
  byId("rates").textContent = frames === 0 ? "" : `${frames.toFixed(frames < 100 ? 1 : 0)} frames/s, ${megabytes.toFixed(1)} MB/s`;
}

export function showStatus(stats, finished) {
  byId("device").textContent = stats.devices.map((device) => device.name).join(", ");
  showRates(stats);
  const count = (totals, name) =>
    [totals[name].toLocaleString("en"), totals[name] > 0 && losses.includes(name) && !(stats.shard && name === "missing")];
  const states = Object.keys(stats.frames);
  fill("ledger", [...states, "bad monitors", "bad messages"],
    [[...states.map((name) => count(stats.frames, name)), [stats.bad_monitors, stats.bad_monitors > 0],
      [stats.bad_messages, stats.bad_messages > 0]]]);
  fill("series", ["series", "opened", "state", "verdict", "length", "done", ...losses, "file"],
    [...stats.open_series, ...finished.slice(0, 10)].map((one) => [
      one.series, clock(one.start_time), one.reason ?? one.state, [one.verdict, isFlawed(one.verdict)], one.length.toLocaleString("en"),
      ...["done", ...losses].map((name) => count(one.totals, name)),
      one.write_error ? [one.write_error, true] : one.file?.split("/").at(-1)]));
  fill("queues", Object.keys(stats.queues), [Object.values(stats.queues)]);
  fill("problems", stats.problems.length ? [] : ["none"], stats.problems.slice(-6).reverse().map((problem) =>
    [clock(problem.time), [problem.text, problem.severity === "error"]]));
  fill("profile", ["stage", "count", "median", "max", "total"], Object.entries(stats.profile)
    .sort(([, a], [, b]) => b.mean * b.count - a.mean * a.count)
    .map(([stage, row]) => [stage, row.count, row.median.toFixed(3), row.max.toFixed(2), (row.mean * row.count).toFixed(0)]));
}

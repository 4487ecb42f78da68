// The header: the verdict, the sample, the progress, and the series that can be recalled.
import { byId, make } from "./choices.js";
import { clock, counted } from "./numbers.js";
import { mostSpanned } from "./page.js";
import { Refusal, get } from "./requests.js";
import { isFlawed, losses } from "./status.js";

// `kind` is "good", "bad", or "" where it cannot be told.
export function showHealth(text, kind) {
  Object.assign(byId("health"), { textContent: text, className: kind });
  byId("header").classList.toggle("flawed", kind === "bad");
}

// Says what is wrong with the daemon, with an open series so far or, if none is open, with the latest one.
function troubleOf(stats, [latest]) {
  if (stats.trouble ?? stats.reload_error) return stats.trouble ?? `reload refused: ${stats.reload_error}`;
  const isLost = (one) => losses.some((name) => one.totals[name] > 0 && !(stats.shard && name === "missing"));
  const flawed = stats.open_series.find((one) => one.bad_monitors > 0 || isLost(one));
  if (flawed) return `${flawed.series}: ${flawed.bad_monitors > 0 ? "bad_monitors" : "lost_frames"}`;
  return stats.open_series.length === 0 && latest && isFlawed(latest.verdict) ? `${latest.series}: ${latest.verdict}` : null;
}

function healthOf({ stats, finished, series, spanned, scan, isFollowing, listed }) {
  const trouble = stats && troubleOf(stats, finished);
  if (trouble) return [trouble, "bad"];
  // The lines of a scan are one measurement, so a flaw in any of them counts.
  const names = new Set(listed.filter((one) => scan?.keys.includes(one.key)).map((one) => `${one.name} ${one.start_time.toFixed(3)}`));
  const line = finished?.find((one) => isFlawed(one.verdict) && names.has(`${one.series} ${one.start_time.toFixed(3)}`));
  if (line) return [`${line.series}: ${line.verdict}`, "bad"];
  const flawed = [series, ...spanned].find((one) => one?.progress?.verdict && isFlawed(one.progress.verdict));
  if (flawed && !(stats && isFollowing && flawed === series)) return [`${flawed.name}: ${flawed.progress.verdict}`, "bad"];
  if (stats && isFollowing) return ["healthy", "good"];
  if (!series) return ["no frame yet", ""];
  const { closed, verdict, totals, idle_s: idle } = series.progress;
  if (totals && verdict !== "part" && totals.corrupt + totals.shed + (closed ? totals.missing : 0) > 0) return [`${series.name}: lost_frames`, "bad"];
  if (closed) return verdict ? [verdict, "good"] : ["finished", ""];
  return [idle < 60 ? "growing" : `not closed, and unchanged for ${Math.round(idle / 60)} min`, ""];
}

function progressOf({ stats, finished, series, scan, listed }) {
  if (!series) return "no frame yet";
  const entry = listed.find((one) => one.key === series.key);
  const status = stats && [...stats.open_series, ...finished].find((one) => Math.abs(one.start_time - entry?.start_time) < 1e-5);
  const done = status?.totals.done ?? series.progress?.totals?.done ?? series.rows;
  const length = entry?.frames || (status?.state === "closed" ? status.length : series.closed && series.progress.rows);
  const lines = scan ? `, line ${counted(scan.counts.lines_done)} of ${counted(scan.sizes["scan/id"][0])}` : "";
  return (length ? `${counted(done)} of ${counted(length)}` : `${counted(done)} frames`) + lines;
}

function showLists({ choices, listed, series, isFollowing, isLive }) {
  const textOf = (one) => [one.name, one.sample && `(${one.sample})`, one.start_time ? clock(one.start_time) : one.file].filter(Boolean).join("  ");
  const stored = listed.filter((one) => one.file);
  const latest = isFollowing && series ? `${isLive ? "Latest" : "Last"}: ${series.name}` : "The latest series";
  choices.offer("recall", [["", latest], ...stored.toReversed().map((one) => [one.key, textOf(one)])]);
  byId("follow").hidden = isFollowing || !isLive;
  const earlier = stored.slice(0, Math.max(0, stored.findIndex((one) => one.key === series?.key))).slice(1 - mostSpanned);
  choices.offer("span", [["", "this series"], ["all", "all series"], ...earlier.toReversed().map((one) => [one.key, `since ${textOf(one)}`])]);
  byId("span").hidden = earlier.length === 0;
}

// Says what the page cannot do for want of a file.
function lackOf({ series, pattern, scan, isFollowing, isLive, cannotWrite, trouble, listed }) {
  const needs = "Recalling a series, clicking on a frame and tracing a range need";
  if (!series) return listed.length > 0 && !(isLive && isFollowing) && `The file cannot be read: ${trouble}`;
  if (!series.config.write && !series.isStored) return `The config writes no files, so this is all in memory, thinned if it is long. ${needs} "write".`;
  if (cannotWrite && !series.isStored) return `This series' file is not being written. ${needs} it.`;
  if (series.isStored && pattern && !pattern.source.isStored) return `The config does not write the intensities of ${pattern.pattern.name}. ${needs} them.`;
  if (!series.config.scan || !series.closed || scan || (isLive && isFollowing)) return false;
  return "The maps and slices of a scan are in the file of its last series, once it has ended.";
}

export function showHeader(page) {
  const { series, listed, stats } = page;
  const name = stats?.name ?? "scatter view";
  const sample = listed.find((one) => one.key === series?.key)?.sample || series?.sample || "";
  document.title = [sample || series?.name, name].filter(Boolean).join(": ");
  byId("name").textContent = name;
  byId("sample-name").textContent = sample;
  byId("progress").textContent = progressOf(page);
  showHealth(...healthOf(page));
  showLists(page);
  const lack = lackOf(page);
  Object.assign(byId("lacking"), { textContent: lack || "", hidden: !lack });
  byId("waiting").hidden = Boolean(series);
}

// A daemon with several detectors serves the page of each at detectors/NAME/.
export async function showDetectors() {
  const [, own] = location.pathname.match(/\/detectors\/([^/]+)\/$/) ?? [];
  const root = own ? "../../" : "";
  const names = await get(`${root}detectors`).catch((error) => (error instanceof Refusal ? [] : Promise.reject(error)));
  byId("detectors").replaceChildren(...names.map((name) =>
    make("a", { textContent: name, href: `${root}detectors/${encodeURIComponent(name)}/`, ariaCurrent: name === decodeURIComponent(own ?? "") ? "page" : null })));
}

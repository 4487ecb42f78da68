// Joins the parts of the page, and keeps them up to date.
import { byId } from "./choices.js";
import { FramePanel } from "./frame_panel.js";
import { DecayPanel, G2Panel } from "./g2_panels.js";
import { showDetectors, showHeader, showHealth } from "./header.js";
import { ColumnPanel, TracePanel, WaterfallPanel } from "./history_panels.js";
import { offerToKeep } from "./keep_dialog.js";
import { MapPanel, SlicePanel } from "./map_panels.js";
import { Page } from "./page.js";
import { PatternPanel } from "./pattern_panel.js";
import { get, sleep } from "./requests.js";
import { Scan } from "./scan.js";
import { showStatus } from "./status.js";

const page = new Page();
const [slice, map, frame] = [SlicePanel, MapPanel, FramePanel].map((Kind) => new Kind(page));
page.panels = [slice, map, ...[G2Panel, DecayPanel, PatternPanel, WaterfallPanel, TracePanel, ColumnPanel].map((Kind) => new Kind(page)), frame];
page.onError = (error) => {
  showHealth(`no answer, so what is shown is old: ${error.message}`, "bad");
  page.version = undefined;
};
offerToKeep(page, frame);

// Pages that ask the same by themselves may share one reply.
const poll = { shared: true };
const isWatched = () => !document.hidden && !byId("paused").checked && !byId("experiment").hidden;

// The daemon's latest scan is shown with any of its series, and any other scan with the file that holds it.
async function findScan(ask) {
  const { series, latestScan } = page;
  const isLatest = latestScan?.sizes["scan/id"] && (page.isFollowing || latestScan.keys.includes(series?.key));
  if (!series?.config.scan) page.scan = undefined;
  else if (isLatest) page.scan = latestScan;
  else if (page.scan?.stamp !== series.stamp) page.scan = series.isStored ? await Scan.stored(page, series, ask) : undefined;
  if (page.picked?.voxel && page.picked.scan !== page.scan) {
    if (page.scan?.hasSlices && page.picked.scan.keys[0] === page.scan.keys[0]) page.picked.scan = page.scan;
    else page.picked = undefined;
  }
}

async function readStatus() {
  await page.readList(poll);
  document.body.classList.toggle("viewer", !page.isLive);
  byId("tabs").hidden = !page.isLive;
  if (!page.isLive) return;
  const stats = await get("stats");
  if (stats.run !== page.stats?.run) {
    Object.assign(page, { version: undefined, latestScan: undefined });
    await Promise.all([showDetectors(), page.readList({})]);
  }
  // A series is listed only once its file is closed, so the list is read until it has the latest one.
  const count = `${stats.run} ${stats.series_closed} ${stats.open_series.length}`;
  if (count !== page.counted || page.finished.length < Math.min(stats.series_closed, 10) || Date.now() - page.countedAt < 2000) {
    if (count !== page.counted) page.countedAt = Date.now();
    page.finished = await get("series", { limit: Math.max(10, page.scan?.keys.length ?? 0) });
  }
  const latest = stats.open_series.at(-1) ?? page.finished[0];
  Object.assign(page, { stats, counted: count, cannotWrite: Boolean(latest?.write_error) });
  showStatus(stats, page.finished);
}

async function refresh() {
  if (document.hidden) return;
  await readStatus();
  if (!byId("paused").checked) {
    await page.look(poll);
    await findScan(poll);
  }
  showHeader(page);
  for (const panel of page.panels) if (isWatched()) await panel.refresh(poll);
}

// A new slice does not wait for the other panels.
async function refreshScan() {
  if (!page.isLive || !page.series?.config.scan || !isWatched()) return;
  page.latestScan = await Scan.latest(page, page.latestScan);
  await findScan(poll);
  await slice.refresh({ click: true });
}

async function repeat(action, pause) {
  for (;;) {
    await action().catch(page.onError);
    await sleep(pause);
  }
}

function showTab() {
  const tab = page.choices.get("tab") ?? "experiment";
  for (const input of document.getElementsByName("tab")) {
    input.checked = input.value === tab;
    byId(input.value).hidden = !input.checked;
  }
}

async function choose(name, value) {
  page.choices.set(name, value);
  if (name === "tab") showTab();
  if (name === "recall") page.picked = undefined;
  if (name === "recall" || name === "span") {
    await page.look({ click: true });
    await findScan({ click: true });
    showHeader(page);
  }
  await page.redraw();
}

document.addEventListener("change", ({ target }) => {
  if (target.closest("dialog") || target.id === "paused") return;
  choose(target.name || target.id, target.type === "checkbox" ? target.checked : target.value).catch(page.onError);
});
document.addEventListener("keydown", ({ key }) => {
  if (key === "Escape" && !byId("keep").open) document.querySelector(".expanded")?.classList.remove("expanded");
});
byId("follow").onclick = () => choose("recall", "").catch(page.onError);
byId("message").onclick = () => (byId("message").hidden = true);
showTab();
repeat(refresh, 400);
repeat(refreshScan, 150);

// All that the page knows of one detector: its series, what the user has picked, and the panels that show them.
import { Choices, byId } from "./choices.js";
import { LiveSeries } from "./live_series.js";
import { Refusal, eachOf, get } from "./requests.js";
import { StoredSeries } from "./stored_series.js";

export const mostSpanned = 300;

// A part of the page. `inputs(page)` gives all that its picture depends on, or nothing if it has nothing to show.
// `draw(inputs, ask)` is called whenever that has changed.
export class Panel {
  constructor(id, page) {
    Object.assign(this, { page, choices: page.choices, section: byId(`${id}-panel`) });
  }

  // What a person has asked for does not wait for a drawing that is under way, but replaces it.
  async refresh(ask) {
    const inputs = this.inputs(this.page);
    this.section.hidden = !inputs;
    const key = JSON.stringify([inputs, this.plot.room], (_, part) => part?.stamp ?? part?.settings ?? part);
    if (!inputs || key === this.key || (this.drawing && !ask.click)) return;
    this.key = key;
    this.drawing?.abort();
    const drawing = (this.drawing = new AbortController());
    try {
      await this.draw(inputs, { ...ask, signal: drawing.signal });
    } catch (error) {
      if (drawing.signal.aborted) return;
      this.key = undefined;
      if (!(error instanceof Refusal)) throw error;
      this.plot.note = `This is not up to date: ${error.message}`;
    } finally {
      if (this.drawing === drawing) this.drawing = undefined;
    }
  }
}

export class Page {
  choices = new Choices();
  panels = [];
  listed = []; // The series that can be recalled, the oldest first.
  opened = new Map(); // The StoredSeries among them that were looked at lately, by key.
  series; // The one that is shown.
  memory; // The same from the daemon's memory, if its file lacks something.
  spanned = []; // Those that the waterfall and the trace span. The last is the one that is shown.
  picked; // A frame that was clicked, as {series, row}; or a voxel, as {scan, row, column}.
  looks = 0;

  get isFollowing() {
    return !this.listed.some((one) => one.key === this.choices.get("recall") && one.file);
  }

  // Gives the chosen integration, and the series that has its curves.
  get pattern() {
    const stored = this.series?.patterns.filter((one) => one.hasRows || (one.hasMean && !this.memory)) ?? [];
    const others = this.memory?.patterns.filter((one) => !stored.some(({ name }) => name === one.name)) ?? [];
    const all = [...stored.map((pattern) => ({ pattern, source: this.series })), ...others.map((pattern) => ({ pattern, source: this.memory }))];
    const name = this.choices.offer("integration", all.map(({ pattern }) => pattern.name), this.series?.config.tomography?.integration);
    byId("integration").hidden = all.length < 2;
    return all.find(({ pattern }) => pattern.name === name);
  }

  get isSubtracted() {
    return this.choices.checked("subtracted", true, Boolean(this.pattern?.pattern.hasSubtracted));
  }

  // The range that was dragged over the curve, if it belongs to the series that is shown.
  get range() {
    const range = this.choices.get("range");
    const applies = this.series?.patterns.some((one) => one.name === range?.integration && one.label === range.label);
    return applies ? { ...range, baseline: this.choices.checked("baseline"), subtracted: this.isSubtracted } : undefined;
  }

  async readList(ask) {
    const reply = await get("history/series", { known: this.version }, ask);
    Object.assign(this, { isLive: reply.live, version: reply.version, listed: reply.series ?? this.listed });
  }

  // Gives a series as far as its file has got, or nothing if that cannot be read. `trouble` then says why.
  async stored(key, ask) {
    const listed = this.listed.find((one) => one.key === key);
    if (!listed?.file) return undefined;
    try {
      const series = this.opened.get(key) ?? (await StoredSeries.open(listed, ask));
      await series.update(ask, !this.isLive);
      this.opened.delete(key);
      this.opened.set(key, series);
      if (this.opened.size > 2 * mostSpanned) this.opened.delete(this.opened.keys().next().value);
      return series;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.trouble = error.message;
      return undefined;
    }
  }

  // A file has no rows at first, so the series before it stays until it has.
  async latestStored(ask) {
    for (const { key } of this.listed.slice(-4).reverse()) {
      const series = await this.stored(key, ask);
      if (series?.rows > 0 || (series?.closed && !this.isLive)) return series;
    }
    return undefined;
  }

  // Finds the series to show. Of two looks that overlap, the later one counts.
  async look(ask) {
    const look = ++this.looks;
    const isFollowing = this.isFollowing;
    const stored = isFollowing ? await this.latestStored(ask) : await this.stored(this.choices.get("recall"), ask);
    const lacksCurves = (stored?.config.integrations ?? []).some(({ name }) => !stored.patterns.some((one) => one.name === name && one.hasRows));
    const isUnwritten = !stored || stored.key !== this.listed.at(-1).key;
    const memory = this.isLive && isFollowing && (lacksCurves || (isUnwritten && (!stored || this.cannotWrite))) ? await LiveSeries.open(ask) : undefined;
    const series = (memory && this.cannotWrite ? memory : stored) ?? memory;
    const [from, to] = [this.choices.get("span"), series?.key].map((key) => this.listed.findIndex((one) => one.key === key));
    const start = this.choices.get("span") === "all" ? 0 : from < 0 ? to : from;
    const earlier = series?.isStored ? await eachOf(this.listed.slice(Math.max(start, to + 1 - mostSpanned), to), ({ key }) => this.stored(key, ask)) : [];
    if (look !== this.looks) return;
    Object.assign(this, { series, memory: memory?.key === series?.key ? memory : undefined, spanned: [...earlier, series].filter((one) => one?.rows > 0) });
  }

  // Draws what a person has just changed.
  redraw() {
    return Promise.all(this.panels.map((panel) => panel.refresh({ click: true }))).catch((error) => this.onError(error));
  }

  pick(picked) {
    this.picked = picked;
    return this.redraw();
  }

  // Shows the pattern of a frame that was clicked.
  async pickFrame(key, row) {
    const series = await this.stored(key, { click: true });
    if (series) return this.pick({ series, row });
    return this.say("Earlier frames are read from the result files, and this series has none that can be read.");
  }

  say(text) {
    Object.assign(byId("message"), { textContent: text, hidden: false });
    clearTimeout(this.saying);
    this.saying = setTimeout(() => (byId("message").hidden = true), 15000);
  }
}

// The correlation function g2 of each region with its fit, and the fits' parameters against q.
import { CurvePlot } from "./curve_plot.js";
import { counted, sequence, short, withUnits } from "./numbers.js";
import { Panel } from "./page.js";

const mostShown = 8;
const byRisingQ = ["#46237a", "#3b52a5", "#1f83b5", "#139c8a", "#4fa83a", "#b59a0c", "#e2731c", "#c9302c"];

// The daemon renews g2 by the clock, also while no frame is added to the file.
const tickOf = (series) => (series.isStored && !series.closed ? Math.floor(Date.now() / 1000) : 0);

// Gives the quantity and the units of the rings' positions.
function ringAxis(series, g2) {
  const [quantity, unit] = (series.config.xpcs?.rings?.unit ?? "q_nm^-1").split("_");
  return [quantity, g2.units ?? unit];
}

export class G2Panel extends Panel {
  constructor(page) {
    super("g2", page);
    this.plot = new CurvePlot("g2", page);
  }

  inputs({ series }) {
    const hasG2 = series?.config.xpcs || series?.arrays?.["xpcs/data/g2"];
    return hasG2 ? { series, tick: tickOf(series), chosen: this.choices.get("g2-region") } : undefined;
  }

  async draw({ series }, ask) {
    const g2 = await series.g2(ask);
    ask.signal.throwIfAborted();
    this.page.g2 = g2 && { ...g2, series, stamp: `${series.key} ${g2.frames_used} ${g2.fit_rate}` };
    if (!g2) {
      this.plot.note = "There is no g2 yet.";
      return this.plot.draw([], { x: "lag", y: "g2" });
    }
    const all = g2.lag_times?.length === g2.lags.length ? g2.lag_times : g2.lags;
    const [skipped, regions] = [all.findIndex((lag) => lag > 0), g2.g2.length / all.length];
    const lags = all.subarray(skipped);
    const [quantity, units] = ringAxis(series, g2);
    const nameOf = (region) => (g2.radial ? `${quantity} ${short(g2.radial[region], 3)}` : `region ${region + 1}`);
    const some = sequence(Math.min(regions, mostShown), (i) => Math.round((i * (regions - 1)) / Math.max(1, Math.min(regions, mostShown) - 1)));
    const chosen = this.choices.offer("g2-region", [["some", some.length < regions ? `${some.length} of ${regions} regions` : "all regions"],
      ...sequence(regions, (region) => [String(region), nameOf(region)])]);
    const lines = (chosen === "some" ? some : [Number(chosen)]).flatMap((region) => {
      const [y, error] = [g2.g2, g2.g2_err].map((numbers) => numbers.subarray(region * all.length + skipped, (region + 1) * all.length));
      const colour = byRisingQ[Math.round((region * (byRisingQ.length - 1)) / Math.max(1, regions - 1))];
      const [rate, contrast, baseline, stretch] = ["rate", "contrast", "baseline", "stretch"].map((name) => g2[`fit_${name}`]?.[region]);
      const points = { name: nameOf(region), x: lags, y, error, colour, points: true, inLegend: true };
      return Number.isFinite(rate) ? [points, { name: `fit of ${points.name}`, x: lags, colour, guide: true,
        y: lags.map((lag) => baseline + contrast * Math.exp(-2 * (rate * lag) ** stretch)) }] : [points];
    });
    this.plot.isOf(series.key, chosen);
    this.plot.note = (g2.frames_used?.length ? `From ${counted(g2.frames_used[0])} frames. ` : "") + (g2.fit_rate ? "The lines are the fits. " : "") +
      (g2.radial ? `${quantity} is in ${units}.` : "");
    return this.plot.draw(lines, { x: all === g2.lags ? "lag (frames)" : "lag (s)", y: "g2", logX: true,
      more: { showlegend: true, legend: { itemclick: false, itemdoubleclick: false } } });
  }
}

export class DecayPanel extends Panel {
  constructor(page) {
    super("decay", page);
    this.plot = new CurvePlot("decay", page);
  }

  inputs({ g2, series }) {
    if (!g2?.fit_rate?.length || g2.series.key !== series?.key) return undefined;
    const names = ["rate", "contrast", "baseline", ...(series.config.xpcs?.fit?.model === "stretched" ? ["stretch"] : []), "chi2"];
    return { g2, name: this.choices.offer("decay-y", names) };
  }

  // Particles that diffuse freely have a rate of D q², so the rate is drawn against the square.
  draw({ g2, name }) {
    const y = g2[`fit_${name}`];
    const [quantity, units] = ringAxis(g2.series, g2);
    const isSquared = g2.radial && name === "rate" && quantity === "q";
    const x = g2.radial?.map((q) => (isSquared ? q * q : q)) ?? sequence(y.length, (region) => region + 1);
    const failed = y.filter(Number.isNaN).length;
    this.plot.isOf(g2.series.key, name);
    this.plot.note = failed > 0 ? `${failed} of ${y.length} regions have no fit.` : "baseline + contrast × exp(−2 × rate × lag)";
    return this.plot.draw([{ name, x, y, error: g2[`fit_${name}_error`], points: true }],
      { x: !g2.radial ? "region" : isSquared ? `q² (${units})²` : withUnits(quantity, units),
        y: name === "rate" ? withUnits(name, g2.lag_times ? "1/s" : "1/frame") : name });
  }
}

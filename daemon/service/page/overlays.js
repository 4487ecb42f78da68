// The fits and the phases' lines that are drawn on a curve, from the values of its frame.
import { extent, interpolation, sequence, short } from "./numbers.js";
import { asText, colours } from "./plot.js";

const fitColour = "#e0301e";

// The shape of kernels/fit/least_squares.cl, in which `eta` is the Lorentzian's share of the area.
function peakAt(x, { center, fwhm, area, eta }) {
  const square = ((x - center) / fwhm) ** 2;
  const gaussian = 2 * Math.sqrt(Math.LN2 / Math.PI) * Math.exp(-4 * Math.LN2 * square);
  return (area / fwhm) * ((eta * 2) / Math.PI / (1 + 4 * square) + (1 - eta) * gaussian);
}

// Peaks whose ranges overlap were fitted together, on one straight line.
function clustersOf(fits) {
  const clusters = [];
  for (const fit of fits.toSorted((a, b) => a.range[0] - b.range[0])) {
    const last = clusters.at(-1);
    if (last && fit.range[0] < last.high) Object.assign(last, { high: Math.max(last.high, fit.range[1]), fits: [...last.fits, fit] });
    else clusters.push({ low: fit.range[0], high: fit.range[1], fits: [fit] });
  }
  return clusters;
}

function peakLine({ low, high, fits }, values) {
  const peaks = fits.map(({ name, model }) => {
    const peak = Object.fromEntries(["center", "fwhm", "area", "eta", "background", "slope"].map((key) => [key, values[`${name}_${key}`]]));
    return { ...peak, name, eta: { gaussian: 0, lorentzian: 1 }[model] ?? peak.eta };
  }).filter((peak) => Number.isFinite(peak.center + peak.area));
  if (peaks.length === 0) return [];
  const x = sequence(200, (i) => low + ((high - low) * i) / 199);
  const [{ background, slope, center }] = peaks;
  const y = x.map((at) => peaks.reduce((sum, peak) => sum + peakAt(at, peak), background + slope * (at - center)));
  return [{ name: `fit ${peaks.map((peak) => peak.name).join(" + ")}`, x, y }];
}

// `q` is in 1/Å, and the fit in 1/nm unless the curve is in 1/Å.
function guinierLine({ name }, { radial, settings }, q, values) {
  const scale = settings.unit?.toLowerCase() === "q_a^-1" ? 1 : 10;
  const [rg, i0, low, high] = ["rg", "i0", "q_min", "q_max"].map((key) => values[`${name}_${key}`]);
  const bins = sequence(q.length).filter((bin) => scale * q[bin] >= low * (1 - 1e-6) && scale * q[bin] <= high * (1 + 1e-6));
  if (!Number.isFinite(rg) || bins.length === 0) return [];
  return [{ name: `fit ${name}`, x: bins.map((bin) => radial[bin]), y: bins.map((bin) => i0 * Math.exp(-((scale * q[bin] * rg) ** 2) / 3)),
    label: `${name}: Rg ${short(rg)} ± ${short(values[`${name}_rg_error`], 2)} ${scale === 1 ? "Å" : "nm"}, I(0) ${short(i0)}` }];
}

export function fitLines(pattern, guides, values) {
  const fits = pattern.settings.fits ?? [];
  return [...clustersOf(fits.filter((fit) => fit.model !== "guinier")).flatMap((cluster) => peakLine(cluster, values)),
    ...fits.filter((fit) => fit.model === "guinier").flatMap((fit) => guinierLine(fit, pattern, guides.q, values))]
    .map((line) => ({ ...line, colour: fitColour, width: 1.6, guide: true }));
}

// Gives q in 1/Å for a cell of a, b, c in Å and three angles in degrees.
function qOf([h, k, l], cell) {
  const [u, v, w] = [h / cell[0], k / cell[1], l / cell[2]];
  const [a, b, c] = cell.slice(3).map((angle) => Math.cos((angle * Math.PI) / 180));
  const above = u * u * (1 - a * a) + v * v * (1 - b * b) + w * w * (1 - c * c) +
    2 * (v * w * (b * c - a) + u * w * (a * c - b) + u * v * (a * b - c));
  return 2 * Math.PI * Math.sqrt(above / (1 - a * a - b * b - c * c + 2 * a * b * c));
}

// Gives each phase's row of ticks, at the top of the plot, and its caption. The ticks lie where the fitted cell puts
// them. Those of a phase that is absent are pale, and lie where its CIF does.
export function phaseMarks(pattern, guides, values) {
  const positionAt = interpolation(guides.q.map((q) => q ?? NaN), pattern.radial);
  const cellNames = ["a", "b", "c", "alpha", "beta", "gamma"];
  return guides.phases.map(({ name, cell, ties, lines }, index) => {
    const colour = colours[1 + (index % (colours.length - 1))];
    const [share, a] = [values[`${name}_fraction`], values[`${name}_a`]];
    const isFound = Number.isFinite(a);
    const found = isFound ? `${Number.isFinite(share) ? `${short(100 * share, 3)}%, ` : ""}a ${a.toFixed(4)} Å` : "not found";
    const fitted = cell?.map((given, i) => (isFound && ties[i] >= 0 ? values[`${name}_${cellNames[ties[i]]}`] : given));
    const positions = (lines ?? []).map((hkl) => positionAt(qOf(hkl, fitted))).filter(Number.isFinite);
    const top = -2 - 9 * index;
    const shape = { type: "path", name, yref: "paper", ysizemode: "pixel", yanchor: 1, opacity: isFound ? 1 : 0.3,
      line: { color: colour, width: 1.5 }, path: positions.map((x) => `M${x},${top}L${x},${top - 8}`).join("") };
    return { shapes: positions.length > 0 ? [shape] : [], colour, label: `${name}: ${found}${lines ? "" : " (its CIF file is not here)"}` };
  });
}

// Gives Plotly's annotation for a list of {label, colour}, in the upper right corner below `rows` of ticks.
export function captionOf(entries, rows) {
  const text = entries.filter((one) => one.label).map(({ label, colour }) => `<span style="color:${colour}">${asText(label)}</span>`).join("<br>");
  return text ? [{ text, xref: "paper", yref: "paper", x: 1, y: 1, xanchor: "right", yanchor: "top", yshift: -4 - 9 * rows,
    align: "right", showarrow: false, bgcolor: "#ffffffc0" }] : [];
}

// Gives Plotly's shape for a stretch of the curve's axis.
export function stretchOf(ends, fillcolor, { radial }) {
  const [low, high] = extent(radial);
  return { type: "rect", x0: Math.max(ends[0], low), x1: Math.min(ends[1], high), yref: "paper", y0: 0, y1: 1, fillcolor, line: { width: 0 }, layer: "below" };
}

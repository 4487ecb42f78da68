// Arrays as pictures on a canvas, with axes and a colour scale.
import { short } from "./charts.js";

const colours = [[40, 20, 80], [50, 90, 145], [30, 150, 140], [110, 205, 90], [250, 230, 40]];
const maskColour = [225, 50, 50];

function colourOf(share) {
  const place = Math.min(Math.max(share, 0), 1) * (colours.length - 1);
  const low = Math.min(Math.floor(place), colours.length - 2);
  return colours[low].map((value, i) => value + (colours[low + 1][i] - value) * (place - low));
}

// A few hot pixels must not take the whole scale.
function limitsOf(cells, log) {
  const sorted = cells.filter((value) => Number.isFinite(value) && (!log || value > 0)).sort();
  const spare = Math.floor(sorted.length / 1000);
  const room = log && cells.includes(0) ? 4 : 1; // so that single counts stand out from none
  return sorted.length ? [sorted[spare] / room, sorted[sorted.length - 1 - spare]] : [1, 1];
}

async function bitmapOf({ rows, columns, cells, masked, log, upwards }, [low, high]) {
  const scale = log ? (value) => Math.log(Math.max(value, low)) : (value) => value;
  const image = new ImageData(columns, rows);
  cells.forEach((value, i) => {
    const red = masked?.[i] ? 0.5 + masked[i] / 2 : 0;
    if (!Number.isFinite(value) && !red) return;
    const colour = colourOf(Number.isFinite(value) ? (scale(value) - scale(low)) / (scale(high) - scale(low) || 1) : 0);
    const row = Math.floor(i / columns);
    image.data.set([...colour.map((part, c) => part + (maskColour[c] - part) * red), 255],
      4 * ((upwards ? rows - 1 - row : row) * columns + (i % columns)));
  });
  return createImageBitmap(image);
}

// Round values, each with its place along the axis from 0 to 1.
function ticksOf({ from, to, whole }) {
  if (!(to > from)) return [[from, 0.5]];
  const power = 10 ** Math.floor(Math.log10((to - from) / 5));
  const step = Math.max(whole ? 1 : 0, [1, 2, 5, 10].map((digit) => digit * power).find((one) => (to - from) / one <= 5));
  const values = Array.from({ length: 6 }, (_, i) => (Math.ceil(from / step) + i) * step).filter((value) => value <= to);
  return values.map((value) => [value, (value - from) / (to - from)]);
}

function drawAxes(pen, box, { x, y, upwards }) {
  pen.textAlign = "center";
  for (const [value, at] of ticksOf(x)) pen.fillText(short(value), box.left + box.width * at, box.top + box.height + 10);
  pen.textAlign = "right";
  for (const [value, at] of ticksOf(y)) pen.fillText(short(value), box.left - 4, box.top + box.height * (upwards ? 1 - at : at));
  pen.textAlign = "center";
  pen.fillText(x.label, box.left + box.width / 2, box.top + box.height + 26);
  pen.save();
  pen.translate(box.left - 52, box.top + box.height / 2);
  pen.rotate(-Math.PI / 2);
  pen.fillText(y.label, 0, 0);
  pen.restore();
}

function drawScale(pen, box, [low, high]) {
  const left = box.left + box.width + 6;
  pen.textAlign = "left";
  pen.fillText(short(high), left + 12, box.top + 4);
  pen.fillText(short(low), left + 12, box.top + box.height - 4);
  const ramp = pen.createLinearGradient(0, box.top + box.height, 0, box.top);
  colours.forEach((colour, i) => ramp.addColorStop(i / (colours.length - 1), `rgb(${colour})`));
  pen.fillStyle = ramp;
  pen.fillRect(left, box.top, 9, box.height);
}

// `cells` is a Float64Array, row by row; NaN stays blank. `x` and `y` are {label, from, to, whole}.
export async function paint(canvas, picture) {
  const limits = limitsOf(picture.cells, picture.log);
  const bitmap = picture.cells.length ? await bitmapOf(picture, limits) : null;
  [canvas.width, canvas.height] = [canvas.clientWidth * devicePixelRatio, canvas.clientHeight * devicePixelRatio];
  canvas.dataset.cells = `${picture.rows}x${picture.columns}`;
  if (!bitmap) return;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const box = { left: 60, top: 8, width: canvas.clientWidth - 132, height: canvas.clientHeight - 44 };
  if (picture.square) {
    const side = Math.min(box.width / picture.columns, box.height / picture.rows);
    [box.width, box.height] = [side * picture.columns, side * picture.rows];
  }
  pen.imageSmoothingEnabled = picture.columns > box.width;
  pen.drawImage(bitmap, box.left, box.top, box.width, box.height);
  Object.assign(pen, { font: "12px system-ui, sans-serif", textBaseline: "middle", fillStyle: "#1c242c" });
  drawAxes(pen, box, picture);
  drawScale(pen, box, limits);
}

// Motors jitter around their steps, so gaps far below the largest ones do not part two positions.
function axisOf(positions, label) {
  const sorted = Float64Array.from(positions).sort();
  const gaps = sorted.subarray(1).map((value, i) => value - sorted[i]).sort();
  const wide = gaps[Math.max(0, gaps.length - 2)] ?? 0;
  const steps = gaps.filter((gap) => gap > Math.max(wide, gaps.at(-1) / 100) / 4);
  const [from, to] = [sorted[0], sorted.at(-1)];
  const size = Math.min(512, Math.max(steps.length + 1, 1));
  return { label, from, to, size, cell: (value) => Math.round(((value - from) / (to - from || 1)) * (size - 1)) };
}

// The mean of the points [x, y, z] in each cell of the grid that they lie on.
export function gridded(points, xLabel, yLabel) {
  if (points.length === 0) return { rows: 0, columns: 0, cells: new Float64Array() };
  const x = axisOf(points.map((point) => point[0]), xLabel);
  const y = axisOf(points.map((point) => point[1]), yLabel);
  const [sums, counts] = [0, 1].map(() => new Float64Array(x.size * y.size));
  for (const point of points) {
    const cell = y.cell(point[1]) * x.size + x.cell(point[0]);
    sums[cell] += point[2];
    ++counts[cell];
  }
  return { rows: y.size, columns: x.size, cells: sums.map((sum, i) => sum / counts[i]), x, y, upwards: true };
}

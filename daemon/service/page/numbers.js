// Small pieces of arithmetic, and numbers as text.
export function short(number, digits = 4) {
  if (!Number.isFinite(number)) return "none";
  const size = Math.abs(number);
  if (size !== 0 && (size < 1e-3 || size >= 1e7)) return Number(number.toPrecision(digits)).toExponential();
  return String(size >= 10 ** digits ? Math.round(number) : Number(number.toPrecision(digits)));
}

export const counted = (number) => number.toLocaleString("en");
export const clock = (time) => new Date(1000 * time).toLocaleTimeString([], { hour12: false });
export const withUnits = (name, units) => (units ? `${name} (${units.replace("angstrom", "Å")})` : name);
export const sequence = (length, item = (i) => i) => Array.from({ length }, (_, i) => item(i));

// JSON has null where a number is NaN.
export const floats = (list) => Float64Array.from(list ?? [], (number) => number ?? NaN);

// Gives the least and the greatest of the numbers that are finite.
export function extent(numbers) {
  let [low, high] = [Infinity, -Infinity];
  for (const number of numbers) {
    if (number < low && number > -Infinity) low = number;
    if (number > high && number < Infinity) high = number;
  }
  return [low, high];
}

// Gives the indices of the finite numbers, in the order of those numbers.
export function order(numbers) {
  return sequence(numbers.length).filter((i) => Number.isFinite(numbers[i])).sort((a, b) => numbers[a] - numbers[b]);
}

// Gives the function that joins the points by straight lines, and is NaN outside them.
export function interpolation(xs, ys) {
  const sorted = order(xs);
  return (x) => {
    let [low, high] = [0, sorted.length - 1];
    if (!(x >= xs[sorted[low]] && x <= xs[sorted[high]])) return NaN;
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if (xs[sorted[middle]] <= x) low = middle;
      else high = middle;
    }
    const [a, b] = [sorted[low], sorted[high]];
    if (x === xs[a] || x === xs[b]) return ys[x === xs[a] ? a : b];
    return ys[a] + ((x - xs[a]) / (xs[b] - xs[a])) * (ys[b] - ys[a]);
  };
}

// Gives the least power of two by which `count` must be divided to be at most `most`.
export const stepFor = (count, most) => 2 ** Math.max(0, Math.ceil(Math.log2(count / most)));

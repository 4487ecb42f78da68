// Asks the server. Every address is relative, so that the page also works below /detectors/NAME/ or behind a proxy.
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// The server answered, but not with what was asked for.
export class Refusal extends Error {
  constructor(status, text) {
    super(text.trim());
    this.status = status;
  }
}

// A parameter that is true has no value, one that is a list is repeated, and one that is false or absent is left out.
function addressOf(route, parameters) {
  const query = new URLSearchParams();
  for (const [name, given] of Object.entries(parameters)) {
    for (const value of [given ?? false].flat()) if (value !== false) query.append(name, value === true ? "" : value);
  }
  return String(query) ? `${route}?${query}` : route;
}

// Reads what numbers_reply of replies.hpp makes.
function described(buffer) {
  const length = new DataView(buffer).getUint32(0, true);
  const head = JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, 4, length)));
  return { ...head, cells: new (head.bytes === 4 ? Float32Array : Float64Array)(buffer, 4 + length) };
}

// `ask.click` says that a person waits for the reply, and `ask.signal` withdraws the request.
export async function get(route, parameters = {}, ask = {}, read = described) {
  const signal = AbortSignal.any([AbortSignal.timeout(20000), ...(ask.signal ? [ask.signal] : [])]);
  const address = addressOf(route, { ...parameters, click: ask.click, poll: !ask.click && ask.shared });
  let reply;
  while ((reply = await fetch(address, { signal })).status === 429) await sleep(150);
  if (!reply.ok) throw new Refusal(reply.status, await reply.text());
  return reply.headers.get("Content-Type").includes("json") ? reply.json() : read(await reply.arrayBuffer());
}

const kept = new Map();
const mostKeptBytes = 64e6;
let keptBytes = 0;

// The same, for a reply that can never change. The latest of those are kept.
export async function getOnce(route, parameters, ask = {}) {
  const address = addressOf(route, parameters);
  let entry = kept.get(address);
  if (!entry) {
    const reply = await get(route, parameters, { ...ask, shared: false });
    entry = { reply, bytes: 500 + (reply.cells?.byteLength ?? JSON.stringify(reply).length) };
    keptBytes += entry.bytes - (kept.get(address)?.bytes ?? 0);
  }
  kept.delete(address);
  kept.set(address, entry);
  for (const [oldest, { bytes }] of kept) {
    if (keptBytes <= mostKeptBytes) break;
    keptBytes -= bytes;
    kept.delete(oldest);
  }
  return entry.reply;
}

// Gives `action` of each item, with a few under way at a time.
export async function eachOf(items, action) {
  const results = [];
  let next = 0;
  const work = async () => {
    while (next < items.length) {
      const index = next++;
      results[index] = await action(items[index], index);
    }
  };
  await Promise.all([work(), work(), work()]);
  return results;
}

export async function post(route, body, token) {
  const reply = await fetch(route, { method: "POST", body: JSON.stringify(body), headers: { Authorization: `Bearer ${token}` } });
  if (!reply.ok) throw new Refusal(reply.status, await reply.text());
  return reply.json();
}

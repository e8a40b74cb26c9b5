// Download media ahead of need, a few at a time, so that saves always find a free connection.

import { persist, Refusal } from "./network.js";

const AT_ONCE = 3; // browsers open six connections to a host
const MOST_KEPT = 400;
const TIMEOUT_MS = 120000;

const files = new Map();
let queue = [];
let running = 0;

function entryFor(name) {
  const entry = files.get(name) ?? { name };
  entry.ready ??= new Promise((resolve, reject) => Object.assign(entry, { resolve, reject }));
  entry.ready.catch(() => {}); // a failed preload matters only once the file is needed
  files.delete(name); // a Map keeps its order, so the least recently wanted comes first
  files.set(name, entry);
  if (files.size > MOST_KEPT) discard(files.keys().next().value);
  return entry;
}

async function download(entry) {
  const response = await fetch(`/media/${entry.name}`, {
    cache: entry.cache,
    priority: "low",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  if (response.status === 404) throw new Refusal({ error: "missing", reason: "the file is missing" });
  if (!response.ok) throw new Error(response.statusText);
  entry.url = URL.createObjectURL(await response.blob());
  return entry.url;
}

function advance() {
  while (running < AT_ONCE && queue.length) {
    const entry = queue.shift();
    if (entry.started) continue;
    entry.started = true;
    running++;
    persist(() => download(entry))
      .then(entry.resolve, entry.reject)
      .finally(() => {
        running--;
        advance();
      });
  }
}

/** Queue files behind those that are already waiting. */
export function preload(names) {
  queue = [...new Set([...queue, ...names.map(entryFor)])];
  advance();
}

/** Resolve to a local address of the whole file, so that playback cannot stall on the network. */
export function localUrl(name) {
  const entry = entryFor(name);
  queue.unshift(entry);
  advance();
  return entry.ready;
}

function discard(name) {
  URL.revokeObjectURL(files.get(name)?.url);
  files.delete(name);
}

/** Fetch a file afresh next time, past the browser's cache too. */
export function distrust(name) {
  discard(name);
  entryFor(name).cache = "reload";
}

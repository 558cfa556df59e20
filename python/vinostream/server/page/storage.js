// Keeps the user's work in IndexedDB. Each line, name and turn is a record of its own, so a keystroke writes little,
// and two tabs don't write over each other's work.
import { byId, report } from "./dom.js";

const answer = (request) =>
  new Promise((resolve, reject) =>
    Object.assign(request, { onsuccess: () => resolve(request.result), onerror: reject }),
  );

const waiting = new Map();
let database = null;
let writing = null;
let hasFailed = false;
let count = 0;

function fail() {
  hasFailed = true;
  report(byId("kept"), new Error("This browser can't keep your work. Download it before you leave."));
}

async function open() {
  const request = indexedDB.open("vinostream", 1);
  // Recordings lie apart, so that text neither waits for a large one nor fails with it.
  request.onupgradeneeded = () => ["work", "sounds"].forEach((name) => request.result.createObjectStore(name));
  database = await answer(request);
  const work = database.transaction("work").objectStore("work");
  const [keys, values] = await Promise.all([work.getAllKeys(), work.getAll()].map(answer));
  return keys.map((key, index) => [key, values[index]]);
}

const found = (await open().catch(fail)) ?? [];

// What earlier visits left under a prefix, in the order of the keys, as [the rest of the key, value].
export const restored = (prefix) =>
  found.filter(([key]) => key.startsWith(prefix)).map(([key, value]) => [key.slice(prefix.length), value]);

// Keys sort in the order in which they were made.
export const newKey = () => `${Date.now()}-${String(count++).padStart(6, "0")}`;

// Without a value, it removes the record.
export function keep(key, value) {
  if (!waiting.size && !writing) queueMicrotask(write);
  waiting.set(key, value);
}

function write() {
  writing = null;
  if (!waiting.size || !database) return;
  try {
    writing = Object.assign(database.transaction("work", "readwrite"), { oncomplete: write, onabort: write });
    writing.addEventListener("abort", fail);
    for (const [key, value] of waiting) {
      if (value === undefined) writing.objectStore("work").delete(key);
      else writing.objectStore("work").put(value, key);
    }
    writing.commit(); // now, in case the page is being left
  } catch {
    fail();
  }
  waiting.clear();
}

async function withSounds(mode, ask) {
  return answer(ask(database.transaction("sounds", mode).objectStore("sounds")));
}

// A recording that doesn't fit is only missed after a reload, and its card then asks for it.
export const keepSound = (key, file) =>
  withSounds("readwrite", (sounds) => (file ? sounds.put(file, key) : sounds.delete(key))).catch(() => {});
export const restoreSound = (key) => withSounds("readonly", (sounds) => sounds.get(key)).catch(() => {});

addEventListener("pagehide", () => queueMicrotask(write));
addEventListener("beforeunload", (event) => {
  if (hasFailed && document.querySelector(".lines li, .turns p, #stable:not(:empty)")) event.preventDefault();
});

byId("clear").addEventListener("click", async () => {
  if (!confirm("Remove all transcripts, recordings, captions and conversations from this browser?")) return;
  const clearing = database?.transaction(["work", "sounds"], "readwrite");
  database = null; // or work in progress would write itself again
  hasFailed = false;
  if (!clearing) return location.reload();
  for (const name of clearing.objectStoreNames) clearing.objectStore(name).clear();
  clearing.oncomplete = () => location.reload();
});

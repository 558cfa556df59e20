// The one place that knows whether the server answers, which models it has, and whether it wants a key.
const CHECK_EVERY = 3000;
const PATIENCE = 8000;
const OPTIONS = { text: "--llm MODEL", speech: "--asr MODEL", voice: "--voice VOICE" };

// `state` is "ready", "locked" or "down". `models` stays as it was last seen. Each check ends in a "change" event.
export const server = Object.assign(new EventTarget(), { state: "down", models: [] });
let key = ""; // its UTF-8 bytes, a character for each, as headers and btoa want them. It is stored nowhere.
let [checksBegun, latestCheck, lastHeard] = [0, 0, -Infinity];
let silence = new AbortController(); // ends every request and socket

const heard = () => (lastHeard = performance.now());
// A server that is shutting down fails its checks, but still finishes what it has begun.
const isSilent = () => server.state === "down" && performance.now() - lastHeard >= PATIENCE;

// A failure that lasts only as long as the server's state does. `task` is "text", "speech" or "voice", or
// several with spaces between them.
export class Unavailable extends Error {
  constructor(task) {
    super(obstacle(task));
    this.task = task;
  }
}

const lacking = (task) => task.split(" ").filter((each) => !server.models.some((model) => model.kind === each));
export const hasModel = (task) => !task || !lacking(task).length;

// Why a task can't be done now, or "" if it can.
export function obstacle(task) {
  if (server.state === "down") return "The server doesn't answer. Start it again, and this page will reconnect.";
  if (server.state === "locked") return "The server needs its API key: enter it at the top.";
  if (hasModel(task)) return "";
  const options = lacking(task).map((each) => OPTIONS[each]);
  return `The server has no ${lacking(task).join(" or ")} model. Restart it with ${options.join(" ")}.`;
}

function send(path, { headers = {}, ...options }) {
  return fetch(path, { ...options, headers: key ? { ...headers, Authorization: `Bearer ${key}` } : headers });
}

async function look() {
  try {
    const response = await send("v1/models", { signal: AbortSignal.timeout(PATIENCE) });
    if (response.status === 401) return { state: "locked" };
    return { state: "ready", models: [...(await response.json()).data] };
  } catch {
    return { state: "down" }; // a proxy's page of excuses too
  }
}

async function check() {
  const number = ++checksBegun;
  const keyUsed = key;
  const found = await look();
  if (number < latestCheck || keyUsed !== key) return; // an older answer must not win
  latestCheck = number;
  Object.assign(server, found);
  if (found.state === "locked") key = "";
  if (found.state !== "down") heard();
  if (isSilent()) {
    silence.abort();
    silence = new AbortController();
  }
  server.dispatchEvent(new Event("change"));
}

// Also in a hidden tab, which may hold the microphone.
export async function watch() {
  await check();
  setTimeout(watch, CHECK_EVERY);
}

// A pasted key often brings spaces or quotes along.
export async function unlock(typed) {
  for (const each of new Set([typed.trim(), typed.replace(/^[\s"'`“”‘’„«»]+|[\s"'`“”‘’„«»]+$/g, "")])) {
    key = String.fromCharCode(...new TextEncoder().encode(each.replace(/\p{Cc}/gu, "")));
    await check();
    if (server.state !== "locked") return;
  }
}

// The error to show for a request that broke off, or that got `refusal`, the API's error object.
export async function diagnose(task, refusal) {
  if (!isSilent()) await check();
  if (obstacle(task)) return new Unavailable(task);
  const { message = "The connection was lost. Try again.", code = "connection_lost" } = refusal ?? {};
  return Object.assign(new Error(message), { code });
}

// Throws unless the task can be done now.
export async function demand(task) {
  await check();
  if (obstacle(task)) throw new Unavailable(task);
}

export async function untilPossible(task, signal) {
  while (obstacle(task) && !signal.aborted) {
    await new Promise((resolve) => server.addEventListener("change", resolve, { once: true }));
  }
  signal.throwIfAborted();
}

// Yields the text of a response as it arrives.
async function* receive(task, path, { signal = new AbortController().signal, ...options }) {
  let refusal;
  try {
    const response = await send(path, { ...options, signal: AbortSignal.any([signal, silence.signal]) });
    heard();
    if (response.ok) {
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      for (let read = await reader.read(); !read.done; read = await reader.read()) {
        heard();
        yield read.value;
      }
      return;
    }
    refusal = { message: `The request was refused with the status ${response.status}.`, code: null };
    refusal = (await response.json()).error ?? refusal;
  } catch {
    signal.throwIfAborted(); // for any other failure, the browser's own words help nobody
  }
  throw await diagnose(task, refusal);
}

export async function fetchText(task, path, options = {}) {
  let text = "";
  for await (const piece of receive(task, path, options)) text += piece;
  return text;
}

// Yields the server-sent events of a POST. The caller leaves at the last one, so an end before that is a failure.
export async function* events(task, path, options) {
  let unfinished = "";
  for await (const piece of receive(task, path, { method: "POST", ...options })) {
    const blocks = (unfinished + piece).split("\n\n");
    unfinished = blocks.pop();
    for (const block of blocks) {
      options.signal.throwIfAborted(); // nothing more is shown after Stop, even if it has arrived
      const event = JSON.parse(block.slice("data: ".length));
      if (event.error) throw await diagnose(task, event.error);
      yield event;
    }
  }
  throw await diagnose(task);
}

// `onEvent` gets each message. `onEnd` is told whether the server ended it as it should, unless `close` came first.
export function openSocket(path, onEvent, onEnd) {
  const address = new URL(path, location.href);
  address.protocol = address.protocol.replace("http", "ws");
  const encoded = btoa(key).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
  const socket = new WebSocket(address, key ? ["vinostream", `bearer.${encoded}`] : []);
  const closed = new AbortController();
  const until = { signal: closed.signal };
  const close = () => {
    closed.abort();
    socket.close();
  };
  const end = ({ code }) => {
    close();
    onEnd(code === 1000);
  };
  socket.addEventListener("message", heard, until);
  socket.addEventListener("message", ({ data }) => onEvent(JSON.parse(data)), until);
  socket.addEventListener("close", end, until);
  silence.signal.addEventListener("abort", end, until);
  return {
    opened: new Promise((resolve) => socket.addEventListener("open", resolve, until)),
    send: (data) => socket.readyState === WebSocket.OPEN && socket.send(data),
    close,
  };
}

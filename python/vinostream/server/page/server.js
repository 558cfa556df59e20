// The one place that knows whether the server answers, which models it has, and whether it wants a key.
const CHECK_EVERY = 3000;
const PATIENCE = 8000;
const OPTIONS = { text: "--llm MODEL", speech: "--asr MODEL", voice: "--voice VOICE" };

// `state` is "ready", "locked" or "down". `models` stays as it was last seen. Each check ends in a "change" event.
export const server = Object.assign(new EventTarget(), { state: "down", models: [] });
let key = ""; // its UTF-8 bytes, a character for each, as headers and btoa want them. It is stored nowhere.
let latestCheck = null;

// A failure that lasts only as long as the server's state does. `task` is "text", "speech" or "voice", or
// several with spaces between them.
export class Unavailable extends Error {
  constructor(task) {
    super(obstacle(task));
    this.task = task;
  }
}

const lacking = (task) => task.split(" ").filter((each) => !server.models.some((model) => model.task === each));
export const hasModel = (task) => !lacking(task).length;

// Why a task can't be done now, or "" if it can.
export function obstacle(task) {
  if (server.state === "down") return "The server doesn't answer. Start it again, and this page will reconnect.";
  if (server.state === "locked") return "The server needs its API key: enter it at the top.";
  if (!task || hasModel(task)) return "";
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

export async function check() {
  const mine = (latestCheck = look());
  const found = await mine;
  if (mine !== latestCheck) return void Object.assign(server, await latestCheck); // an older answer must not win
  Object.assign(server, found);
  if (found.state === "locked") key = "";
  server.dispatchEvent(new Event("change"));
}

export async function watch() {
  if (!document.hidden) await check();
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

// The error to show for a request that broke off or was turned away.
export async function diagnose(task, otherwise = "The connection was lost. Try again.") {
  await check();
  return obstacle(task) ? new Unavailable(task) : new Error(otherwise);
}

// Yields the server-sent events of a POST. The caller leaves at the last one, so an end before that is a failure.
export async function* events(task, path, options) {
  let refusal;
  try {
    const response = await send(path, { method: "POST", ...options });
    if (!response.ok) refusal = `The request was refused with the status ${response.status}.`;
    for await (const event of response.ok ? readEvents(response) : [await response.json()]) {
      options.signal.throwIfAborted(); // nothing more is shown after Stop, even if it has arrived
      refusal = event.error?.message ?? refusal;
      if (refusal) break;
      yield event;
    }
  } catch {
    options.signal.throwIfAborted(); // for any other failure, the browser's own words help nobody
  }
  throw await diagnose(task, refusal);
}

async function* readEvents(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const blocks = (unfinished + read.value).split("\n\n");
    unfinished = blocks.pop();
    for (const block of blocks) yield JSON.parse(block.slice("data: ".length));
  }
}

export function openSocket(path) {
  const address = new URL(path, location.href);
  address.protocol = address.protocol.replace("http", "ws");
  const encoded = btoa(key).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
  return new WebSocket(address, key ? ["vinostream", `bearer.${encoded}`] : []);
}

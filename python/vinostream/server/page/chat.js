import { byId, report } from "./dom.js";
import { events } from "./server.js";
import { keep, restored } from "./storage.js";
import { CUT_OFF, Turns } from "./turns.js";

const [form, box, status, speed] = ["chat-form", "message", "chat-status", "speed"].map(byId);
const turns = new Turns("chat/", byId("turns"));
let running = null; // aborted with the reason "stop", which keeps the turn, or "cancel", which drops it

function setRunning(controller) {
  running = controller;
  byId("send").disabled = byId("new-chat").disabled = Boolean(running);
  byId("stop").disabled = byId("cancel").disabled = !running;
  turns.box.ariaBusy = String(Boolean(running));
}

function setDraft(text) {
  box.value = text;
  keep("draft", text);
}

// Gives the reason why the reply ended.
async function streamReply(history, reply, signal) {
  const messages = history.map(({ record: { role, text } }) => ({ role, content: text }));
  // A chunk may hold several tokens or part of one. Its list of log-probabilities says how many.
  const body = JSON.stringify({ messages, stream: true, logprobs: true });
  const headers = { "Content-Type": "application/json" };
  let first = null;
  let tokens = 0;
  for await (const {
    choices: [choice],
  } of events("text", "v1/chat/completions", { body, headers, signal })) {
    if (choice.delta.content) reply.append(choice.delta.content);
    if (choice.finish_reason) return choice.finish_reason;
    if (!choice.logprobs) continue;
    tokens += choice.logprobs.content.length;
    first ??= { time: performance.now(), tokens };
    const seconds = (performance.now() - first.time) / 1000;
    report(status, "");
    const rate = (tokens - first.tokens) / seconds;
    if (rate > 0 && seconds > 0) speed.textContent = `${rate.toFixed(0)} tokens/s`;
  }
}

// While the context is full, the older half of the turns is left out. They are marked once that has helped.
async function streamWhatFits(reply, signal) {
  const all = turns.remembered;
  for (let first = 0; ;) {
    try {
      return await streamReply(all.slice(first), reply, signal);
    } catch (error) {
      if (error.code !== "context_length_exceeded" || first === all.length - 1) throw error;
      first = all.findIndex(({ record }, index) => record.role === "user" && 2 * index >= first + all.length - 1);
    } finally {
      if (reply.record.text) for (const turn of all.slice(0, first)) turn.update({ isForgotten: true });
    }
  }
}

async function send(content) {
  const question = turns.add({ role: "user", text: content });
  const reply = turns.add({ role: "assistant", isUnfinished: true });
  turns.box.scrollTop = turns.box.scrollHeight;
  speed.textContent = "";
  setDraft("");
  report(status, "Waiting for the model…");
  setRunning(new AbortController());

  let note;
  try {
    const reason = await streamWhatFits(reply, running.signal);
    if (!reply.record.text) report(status, "The model gave no reply.");
    if (reason === "length") note = "The reply reached the length limit.";
  } catch (error) {
    report(status, running.signal.aborted ? "" : error);
    if (!running.signal.aborted) note = CUT_OFF;
  }
  if (reply.record.text && running.signal.reason !== "cancel") {
    reply.update({ isUnfinished: false, note });
  } else {
    turns.remove(question);
    turns.remove(reply);
    setDraft(box.value ? `${content}\n\n${box.value}` : content);
  }
  // A button that is disabled loses the focus to the body.
  const focusWasOnButtons = document.activeElement === document.body || form.contains(document.activeElement);
  setRunning(null);
  if (focusWasOnButtons && getSelection().isCollapsed) box.focus({ preventScroll: true });
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  if (!running && box.value.trim()) send(box.value);
});
box.value = restored("draft")[0]?.[1] ?? "";
box.addEventListener("input", () => keep("draft", box.value));
box.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && !event.shiftKey && !event.isComposing) {
    event.preventDefault();
    form.requestSubmit();
  }
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !event.isComposing) running?.abort("cancel");
});
byId("stop").addEventListener("click", () => running?.abort("stop"));
byId("cancel").addEventListener("click", () => running?.abort("cancel"));
byId("new-chat").addEventListener("click", () => {
  turns.clear("Cleared the chat");
  speed.textContent = "";
  report(status, "");
});

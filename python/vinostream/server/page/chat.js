import { byId, element, following, report } from "./dom.js";
import { events } from "./server.js";

const [form, box, turns, status, speed] = ["chat-form", "message", "turns", "chat-status", "speed"].map(byId);
let history = [];
let running = null; // aborted with the reason "stop", which keeps the turn, or "cancel", which drops it

function setRunning(controller) {
  running = controller;
  byId("send").disabled = byId("new-chat").disabled = Boolean(running);
  byId("stop").disabled = byId("cancel").disabled = !running;
  turns.ariaBusy = String(Boolean(running));
}

function addNote(text) {
  following(turns, () => turns.append(element("p", { className: "note" }, text)));
}

// Gives the reason why the reply ended.
async function streamReply(messages, bubble, signal) {
  // A chunk may hold several tokens or part of one. Its list of log-probabilities says how many.
  const body = JSON.stringify({ messages, stream: true, logprobs: true });
  const headers = { "Content-Type": "application/json" };
  let first = null;
  let tokens = 0;
  for await (const { choices: [choice] } of events("text", "v1/chat/completions", { body, headers, signal })) {
    if (choice.delta.content) following(turns, () => bubble.append(choice.delta.content));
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

async function send(content) {
  const question = element("p", { className: "user", dir: "auto" }, content);
  const reply = element("p", { className: "assistant", dir: "auto" });
  turns.append(question, reply);
  turns.scrollTop = turns.scrollHeight;
  box.value = speed.textContent = "";
  report(status, "Waiting for the model…");
  setRunning(new AbortController());

  const messages = [...history, { role: "user", content }];
  try {
    const reason = await streamReply(messages, reply, running.signal);
    if (!reply.textContent) report(status, "The model gave no reply.");
    else if (reason === "length") addNote("The reply reached the length limit.");
  } catch (error) {
    report(status, running.signal.aborted ? "" : error);
    if (!running.signal.aborted && reply.textContent) addNote("The reply was cut off here.");
  }
  if (reply.textContent && running.signal.reason !== "cancel") {
    history = [...messages, { role: "assistant", content: reply.textContent }];
  } else {
    question.remove();
    reply.remove();
    box.value = box.value ? `${content}\n\n${box.value}` : content;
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
  history = [];
  turns.replaceChildren();
  speed.textContent = "";
  report(status, "");
});

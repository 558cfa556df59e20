import { events } from "./api.js";
import { byId, element, following, report } from "./dom.js";

const [form, box, turns, status] = ["chat-form", "message", "turns", "chat-status"].map(byId);
let history = [];
let running = null; // aborted with the reason "stop", which keeps the turn, or "cancel", which drops it

function setRunning(controller) {
  running = controller;
  byId("send").disabled = byId("new-chat").disabled = Boolean(running);
  byId("stop").disabled = byId("cancel").disabled = !running;
  turns.ariaBusy = String(Boolean(running));
}

async function streamReply(messages, bubble, signal) {
  // A chunk may hold several tokens or part of one. Its list of log-probabilities says how many.
  const body = JSON.stringify({ messages, stream: true, logprobs: true });
  const headers = { "Content-Type": "application/json" };
  let first = null;
  let tokens = 0;
  for await (const { choices: [choice] } of events("v1/chat/completions", { body, headers, signal })) {
    if (!choice.logprobs) continue;
    following(turns, () => bubble.append(choice.delta.content));
    tokens += choice.logprobs.content.length;
    first ??= { time: performance.now(), tokens };
    const seconds = (performance.now() - first.time) / 1000;
    if (seconds > 0) report(status, `${((tokens - first.tokens) / seconds).toFixed(0)} tokens/s`);
  }
}

async function send(content) {
  const question = element("p", { className: "user", dir: "auto" }, content);
  const reply = element("p", { className: "assistant", dir: "auto" });
  turns.append(question, reply);
  turns.scrollTop = turns.scrollHeight;
  box.value = "";
  report(status, "");
  setRunning(new AbortController());

  const messages = [...history, { role: "user", content }];
  let keep = true;
  try {
    await streamReply(messages, reply, running.signal);
  } catch (error) {
    keep = running.signal.reason === "stop";
    if (!running.signal.aborted) report(status, error);
  }
  if (keep) {
    history = [...messages, { role: "assistant", content: reply.textContent }];
  } else {
    question.remove();
    reply.remove();
    box.value ||= content;
  }
  const focusWasOnButtons = form.contains(document.activeElement);
  setRunning(null);
  if (focusWasOnButtons) box.focus();
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  if (!running && box.value.trim()) send(box.value);
});
form.addEventListener("keydown", (event) => {
  if (event.key === "Escape") running?.abort("cancel");
  if (event.target === box && event.key === "Enter" && !event.shiftKey && !event.isComposing) {
    event.preventDefault();
    form.requestSubmit();
  }
});
byId("stop").addEventListener("click", () => running?.abort("stop"));
byId("cancel").addEventListener("click", () => running?.abort("cancel"));
byId("new-chat").addEventListener("click", () => {
  history = [];
  turns.replaceChildren();
  report(status, "");
});

// Every correction and removal on the page goes through one history.
import { byId, report } from "./dom.js";

const [done, undone] = [[], []];

// `set` is called with `after` now, and with `before` to undo it.
export function change(label, set, before, after) {
  set(after);
  done.push({ label, set, before, after });
  undone.length = 0;
  show(`${label}.`);
}

export function undo() {
  const last = done.pop();
  if (!last) return;
  last.set(last.before);
  undone.push(last);
  show(`Undone: ${last.label}.`);
}

function redo() {
  const last = undone.pop();
  if (!last) return;
  last.set(last.after);
  done.push(last);
  show(`${last.label}.`);
}

function show(news) {
  byId("history").hidden = false;
  byId("undo").ariaDisabled = !done.length; // a button that is really disabled would lose the focus
  byId("redo").ariaDisabled = !undone.length;
  report(byId("history-status"), news);
}

byId("undo").addEventListener("click", undo);
byId("redo").addEventListener("click", redo);
document.addEventListener("keydown", (event) => {
  const isTyping = event.target.isContentEditable || event.target.matches("textarea, input:not([type=file])");
  if (isTyping || !(event.ctrlKey || event.metaKey) || event.key.toLowerCase() !== "z") return;
  event.preventDefault();
  (event.shiftKey ? redo : undo)();
});

// Text from a model or a user enters the page only through textContent and text nodes, so it is never markup.
import { obstacle, server, Unavailable } from "./server.js";

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Shows a text or an Error in a status line. One about the server's state follows that state, and goes with it.
export function report(line, news) {
  const text = news instanceof Error ? news.message : news;
  line.classList.toggle("error", news instanceof Error);
  if (line.textContent !== text) line.textContent = text; // a screen reader would say it again
  if (news instanceof Unavailable) line.dataset.waitsFor = news.task;
  else delete line.dataset.waitsFor;
  delete line.dataset.queuesFor;
}

// For work that is queued, which tells of the server's state for as long as it waits.
export function reportWaiting(line, task) {
  report(line, obstacle(task) ? new Error(obstacle(task)) : "Waiting…");
  line.dataset.queuesFor = task;
}

server.addEventListener("change", () => {
  for (const line of document.querySelectorAll("[data-queues-for]")) reportWaiting(line, line.dataset.queuesFor);
  for (const line of document.querySelectorAll("[data-waits-for]")) {
    report(line, obstacle(line.dataset.waitsFor) ? new Unavailable(line.dataset.waitsFor) : "");
  }
});

// A double click is one action. Its second half would land on what the first has put there.
function ignoreSecondClick(event) {
  if (event.detail < 2 || !event.target.closest("button:not(#undo, #redo)")) return;
  event.preventDefault();
  event.stopPropagation();
}
document.addEventListener("click", ignoreSecondClick, { capture: true });

const changedInThisFrame = new Set();

// Makes a change and keeps the end in view, unless the reader has scrolled away from it. Measuring lays all of the text
// out, which a fast reply can afford only once a frame.
export function following(box, change) {
  if (!changedInThisFrame.has(box)) {
    changedInThisFrame.add(box);
    const top = box.scrollTop;
    const atEnd = box.scrollHeight - top - box.clientHeight < 40;
    requestAnimationFrame(() => {
      changedInThisFrame.delete(box);
      if (atEnd && box.scrollTop >= top) box.scrollTop = box.scrollHeight;
    });
  }
  change();
}

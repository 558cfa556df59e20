// Text from a model or a user enters the page only through textContent and text nodes, so it is never markup.
export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Shows a text or an Error in a status line.
export function report(line, news) {
  line.classList.toggle("error", news instanceof Error);
  line.textContent = news instanceof Error ? news.message : news;
}

// Makes a change and keeps the end in view, unless the reader has scrolled away from it.
export function following(box, change) {
  const atEnd = box.scrollHeight - box.scrollTop - box.clientHeight < 40;
  change();
  if (atEnd) box.scrollTop = box.scrollHeight;
}

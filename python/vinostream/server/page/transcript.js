// The lines of one transcript, tied to its player.
import { element, following } from "./dom.js";

export function clock(seconds) {
  const whole = Math.floor(seconds);
  return `${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")}`;
}

export class Transcript {
  #list;
  #player;

  constructor(list, player) {
    this.#list = list;
    this.#player = player;
    list.addEventListener("keydown", (event) => this.#moveFocus(event));
    // A roving tabindex: the list is one tab stop, at the line that last had the focus.
    list.addEventListener("focusin", ({ target }) => {
      if (target !== list) for (const line of this.#lines) line.tabIndex = line === target ? 0 : -1;
    });
    player.addEventListener("timeupdate", () => this.#followPlayer());
  }

  get #lines() {
    return [...this.#list.querySelectorAll("button")];
  }

  addLine({ delta, start, end }) {
    const content = [element("time", {}, clock(start)), element("span", { dir: "auto" }, delta.trim())];
    const line = element("button", { tabIndex: this.#list.firstChild ? -1 : 0 }, ...content);
    Object.assign(line.dataset, { start, end });
    line.addEventListener("click", () => {
      this.#player.currentTime = start;
      this.#player.play().catch(() => {}); // the player's own error event tells of that
    });
    const add = () => this.#list.append(element("li", {}, line));
    if (this.#player.paused) following(this.#list, add);
    else add();
  }

  // It goes where the time that it names belongs, or else at the top.
  addWarning(text) {
    const seconds = text.match(/\bat (\d+(?:\.\d+)?) s\b/)?.[1];
    const content = [element("time", {}, seconds ? clock(seconds) : ""), element("span", {}, `Warning: ${text}`)];
    const next = this.#lines.find((line) => Number(line.dataset.start) >= Number(seconds ?? 0));
    this.#list.insertBefore(element("li", { className: "warning" }, ...content), next?.parentElement ?? null);
  }

  #moveFocus(event) {
    const lines = this.#lines;
    const at = lines.indexOf(event.target);
    const next = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: lines.length - 1 }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    lines[next]?.focus();
  }

  #followPlayer() {
    const now = this.#player.currentTime + 0.01; // a seek lands a little early
    const current = this.#lines.find((line) => line.dataset.start <= now && now < line.dataset.end);
    const earlier = this.#list.querySelector("[aria-current]");
    if (current === earlier) return;
    earlier?.removeAttribute("aria-current");
    if (!current) return;
    current.setAttribute("aria-current", "true");
    // Only the list scrolls: scrollIntoView would move the page as well.
    this.#list.scrollTop = current.offsetTop - (this.#list.clientHeight - current.offsetHeight) / 2;
  }
}

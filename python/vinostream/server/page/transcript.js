// The lines of one transcript, tied to its player. Its segments are those of the library's json format.
import { element, following } from "./dom.js";
import { asJson, convert } from "./downloads.js";
import { keep, restored } from "./storage.js";
import { change, undo } from "./undo.js";

const DOUBTFUL = 0.6; // a word's probability

export function clock(seconds) {
  const whole = Math.floor(seconds);
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  const padded = (number) => String(number).padStart(2, "0");
  return `${hours ? `${hours}:${padded(minutes)}` : minutes}:${padded(whole % 60)}`;
}

const label = (speaker) => (/^\d+$/.test(speaker) ? `Speaker ${speaker}` : speaker);
const spell = (words) => words.map((word) => word.text).join("");

class Line {
  constructor(key, segment) {
    Object.assign(this, { key, segment });
    const time = clock(segment.start);
    this.play = element("button", { className: "time", tabIndex: -1, ariaLabel: `Play from ${time}` }, time);
    this.speaker = element("span", { className: "speaker", dir: "auto" });
    this.text = element("span", { className: "text", dir: "auto", role: "textbox", ariaLabel: `Text at ${time}` });
    this.root = element("li", {}, this.play, element("div", {}, this.speaker, this.text));
    this.root.line = this;
    this.draw();
  }

  // Between a correction and the server's answer, the words are still those of the text before it.
  draw() {
    const { text, words = [] } = this.segment;
    if (spell(words) !== text) return this.text.replaceChildren(text.trim());
    const draw = (word, index) => {
      const shown = element(word.probability < DOUBTFUL ? "mark" : "span", { word }, word.text.trim());
      return index && /^\s/.test(word.text) ? [" ", shown] : [shown];
    };
    this.text.replaceChildren(...words.flatMap(draw));
  }

  set(segment) {
    this.segment = segment;
    keep(this.key, segment);
    if (!this.text.isContentEditable) this.draw();
  }

  // `onEnd` gets the segment as it was before.
  edit(onEnd) {
    const { text, segment: before } = this;
    if (text.isContentEditable) return;
    text.contentEditable = "plaintext-only";
    text.focus();
    text.oninput = () => {
      const typed = text.textContent.replace(/\s+/g, " ").trim();
      const space = /^\S/.test(before.text) ? "" : " "; // Chinese and Japanese have none before a segment
      this.set({ ...before, text: typed && space + typed });
    };
    text.onkeydown = (event) => {
      const isUndo = (event.ctrlKey || event.metaKey) && event.key === "z" && this.segment === before;
      if (event.isComposing || !(isUndo || event.key === "Enter" || event.key === "Escape")) return;
      event.preventDefault();
      event.stopPropagation();
      if (event.key === "Escape") this.set(before);
      this.play.focus();
      if (isUndo) undo();
    };
    text.onblur = () => {
      if (document.activeElement === text) return; // only the window has lost the focus
      text.oninput = text.onkeydown = text.onblur = null;
      text.removeAttribute("contenteditable");
      if (this.segment.text === before.text) this.set(before);
      else onEnd(before);
    };
  }

  // The library gives the corrected words their times. Without the server, that waits for the download.
  async retime() {
    const { segment } = this;
    if (!segment.text || !segment.words?.length || spell(segment.words) === segment.text) return;
    const saved = await convert(asJson({ segments: [segment] }), "json").catch(() => {});
    if (!saved || segment !== this.segment || !this.root.isConnected) return;
    this.set({ ...segment, words: JSON.parse(saved).segments[0].words });
  }
}

export class Transcript {
  lines = [];
  #names;
  #key;
  #list;
  #legend;
  #player;
  #fields = new Map(); // for each speaker's name
  #chosen = null; // the line that the Tab key reaches
  #playing = [];

  constructor(key, list, legend, player) {
    [this.#key, this.#list, this.#legend, this.#player] = [key, list, legend, player];
    this.#names = new Map(restored(`${key}/name/`));
    for (const [, segment] of restored(`${key}/line/`)) this.#append(segment);
    for (const line of this.lines) line.retime(); // the page may have been left in mid-correction

    list.addEventListener("click", ({ target }) => this.#click(target, target.closest("li")?.line));
    list.addEventListener("keydown", (event) => this.#moveFocus(event));
    list.addEventListener("focusin", ({ target }) => {
      const line = target.closest("li")?.line;
      if (line) this.#choose(line);
      if (target === line?.text && target.matches(":focus-visible")) this.#edit(line); // reached by the keyboard
    });
    player.addEventListener("timeupdate", () => this.#followPlayer());
    const followWords = () => {
      this.#followPlayer();
      if (!player.paused) requestAnimationFrame(followWords); // "timeupdate" is too seldom for them
    };
    player.addEventListener("play", followWords);
  }

  get segments() {
    return this.lines
      .filter((line) => line.segment.text)
      .map(({ segment }) => {
        const speaker = this.#names.get(segment.speaker) || segment.speaker;
        return { ...segment, speaker, words: segment.words?.map((word) => ({ ...word, speaker })) };
      });
  }

  add(segment) {
    const isBusy = !this.#player.paused || this.#list.contains(document.activeElement);
    if (isBusy) this.#append(segment);
    else following(this.#list, () => this.#append(segment));
    keep(this.lines.at(-1).key, segment);
  }

  // It goes where the time that it names belongs, or else at the top.
  addWarning(text, ...controls) {
    const seconds = text.match(/\b(?:at|from) (\d+(?:\.\d+)?) s\b/)?.[1];
    const said = text.replace(/\b(at|from|to) (\d+(?:\.\d+)?) s\b/g, (_, word, time) => `${word} ${clock(time)}`);
    const time = element("span", { className: "time" }, seconds ? clock(seconds) : "");
    const warning = element("li", { className: "warning" }, time, element("div", {}, `Warning: ${said}`, ...controls));
    this.#list.insertBefore(warning, this.lines.find((line) => line.segment.start >= (seconds ?? 0))?.root ?? null);
    if (controls.length) this.#list.scrollTop = 0;
  }

  // Writes its records again, or removes them.
  setKept(isKept) {
    for (const { key, segment } of this.lines) keep(key, isKept ? segment : undefined);
    for (const [speaker, name] of this.#names) keep(`${this.#key}/name/${speaker}`, isKept ? name : undefined);
  }

  #append(segment) {
    const line = new Line(`${this.#key}/line/${String(this.lines.length).padStart(7, "0")}`, segment);
    if (segment.speaker) {
      if (!this.#fields.has(segment.speaker)) this.#addField(segment.speaker);
      line.root.classList.toggle("goes-on", segment.speaker === this.lines.at(-1)?.segment.speaker);
      line.speaker.dataset.colour = this.#fields.get(segment.speaker).dataset.colour;
      line.speaker.textContent = this.#nameOf(segment.speaker);
    }
    this.lines.push(line);
    this.#list.append(line.root);
    if (!this.#chosen) this.#choose(line);
  }

  #nameOf(speaker) {
    return this.#names.get(speaker) || label(speaker);
  }

  #addField(speaker) {
    let name = this.#names.get(speaker) ?? "";
    const placeholder = label(speaker);
    const field = element("input", { value: name, placeholder, ariaLabel: `Name of ${placeholder}`, dir: "auto" });
    const show = (typed) => {
      this.#names.set(speaker, typed.trim());
      keep(`${this.#key}/name/${speaker}`, typed.trim());
      for (const line of this.lines)
        if (line.segment.speaker === speaker) line.speaker.textContent = this.#nameOf(speaker);
    };
    field.addEventListener("input", () => show(field.value));
    field.addEventListener("change", () => {
      const set = (typed) => show((name = field.value = typed));
      change(`Named ${placeholder}`, set, name, field.value);
    });
    field.dataset.colour = this.#fields.size % 6;
    this.#fields.set(speaker, this.#legend.appendChild(field));
  }

  #click(target, line) {
    if (!line) return;
    if (target === line.play) {
      this.#player.currentTime = line.segment.start;
      this.#player.play().catch(() => {}); // the player's own error event tells of that
    } else if (target === line.speaker) {
      this.#fields.get(line.segment.speaker).focus();
    } else if (getSelection().isCollapsed) {
      // Text is editable only now, since a selection can't be dragged out of editable text.
      if (target.word && this.#player.paused) this.#player.currentTime = target.word.start;
      this.#edit(line);
    }
  }

  #edit(line) {
    line.edit((before) => {
      const set = (segment) => {
        line.set(segment);
        line.retime();
        this.#reveal(line);
      };
      change(`Corrected the line at ${clock(before.start)}`, set, before, line.segment);
    });
  }

  // A roving tabindex: of all the lines, only one has tab stops.
  #choose(line) {
    if (this.#chosen) this.#chosen.play.tabIndex = this.#chosen.text.tabIndex = -1;
    this.#chosen = line;
    line.play.tabIndex = line.text.tabIndex = 0;
  }

  #moveFocus(event) {
    if (event.target !== this.#chosen?.play) return;
    const at = this.lines.indexOf(this.#chosen);
    const last = this.lines.length - 1;
    const steps = { ArrowDown: at + 1, ArrowUp: at - 1, PageDown: at + 10, PageUp: at - 10, Home: 0, End: last };
    if (event.key === " " && !this.#player.paused) this.#player.pause();
    else if (event.key in steps) this.lines[Math.max(0, Math.min(steps[event.key], last))].play.focus();
    else return;
    event.preventDefault();
  }

  #followPlayer() {
    const now = this.#player.currentTime + 0.01; // a seek lands a little early
    const line = this.lines.findLast(({ segment }) => segment.start <= now && now < segment.end);
    const word = [...(line?.text.children ?? [])].findLast((shown) => shown.word?.start <= now);
    const [earlierLine, earlierWord] = this.#playing;
    if (line === earlierLine && word === earlierWord) return;
    this.#playing = [line, word];
    earlierWord?.classList.remove("playing");
    word?.classList.add("playing");
    if (line === earlierLine) return;
    earlierLine?.root.removeAttribute("aria-current");
    line?.root.setAttribute("aria-current", "true");
    if (line && !document.activeElement.isContentEditable) this.#reveal(line);
  }

  // Only the list scrolls, and only if it must: scrollIntoView would move the page, and a line under the pointer.
  #reveal({ root }) {
    const [list, top] = [this.#list, root.offsetTop - this.#list.scrollTop];
    const isInView = top + root.offsetHeight > 30 && top + 30 < list.clientHeight;
    if (!isInView) list.scrollTop = root.offsetTop - (list.clientHeight - root.offsetHeight) / 2;
  }
}

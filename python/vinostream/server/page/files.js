// Each file gets a card, and they are transcribed in turn.
import { byId, element, report, reportWaiting } from "./dom.js";
import { convert, offerDownloads } from "./downloads.js";
import { chosenOptions } from "./options.js";
import { events, Unavailable, untilPossible } from "./server.js";
import { keep, keepSound, newKey, restored, restoreSound } from "./storage.js";
import { clock, Transcript } from "./transcript.js";
import { change } from "./undo.js";

const MOST_TRIES = 4; // in case it is the file that ends the server
const ADVICE_TO_SPLIT = /: channels="split".*/;
const IS_TRANSCRIPT = /\.(json|srt|vtt|ass)$/i;

let queue = Promise.resolve();

class Card {
  #file;
  #running = null;

  // `about` has the file's name and options, and once it is transcribed a summary, its duration and its warnings.
  constructor(key, about) {
    Object.assign(this, { key, about, root: byId("card").content.firstElementChild.cloneNode(true) });
    const part = (name) => this.root.querySelector(`.${name}`);
    for (const name of ["player", "silent", "lines", "status", "retry", "close"]) this[name] = part(name);
    this.root.ariaLabel = part("title").textContent = about.name;
    this.transcript = new Transcript(key, this.lines, part("speakers"), this.player);
    offerDownloads(part("downloads"), part("download-status"), about.name.replace(/\.[^.]*$/, ""), () => {
      const { duration, language, warnings, summary } = this.about;
      const status = summary ? "FINISHED" : "CANCEL";
      return { duration, language, warnings, status, segments: this.transcript.segments };
    });

    this.player.addEventListener("loadedmetadata", () => (this.player.hidden = false));
    this.player.addEventListener("error", () => (part("unplayable").hidden = !this.transcript.lines.length));
    this.silent.addEventListener("change", ({ target }) => target.files[0] && this.#keepFile(target.files[0]));
    this.retry.addEventListener("click", () => this.#enqueue());
    this.close.addEventListener("click", () => {
      if (this.#running) return this.#end("Cancelled.", true);
      change(`Removed ${about.name}`, (isKept) => this.#setKept(isKept), true, false);
      byId("undo").focus();
    });
    byId("files").append(this.root);
  }

  static add(file, options, isFolder) {
    const card = new Card(newKey(), { name: file.name, options });
    card.root.scrollIntoView({ block: "nearest" });
    if (isFolder) return card.#end(new Error(`${file.name} is a folder. Drop the files that are in it.`));
    keep(`card/${card.key}`, card.about);
    card.#keepFile(file);
    card.#enqueue();
  }

  static async restore(key, about) {
    const card = new Card(key, about);
    if (about.summary) card.#showResult();
    else card.#end("Not finished.", true);
    card.#setFile(await restoreSound(key));
  }

  #setFile(file) {
    this.#file = file;
    this.silent.hidden = Boolean(file) && !IS_TRANSCRIPT.test(file.name);
    URL.revokeObjectURL(this.player.src);
    // Asking for the size makes Chromium notice a later change of the file, and not take it for empty.
    if (file?.size && this.silent.hidden) this.player.src = URL.createObjectURL(file);
  }

  #keepFile(file) {
    this.#setFile(file);
    keepSound(this.key, file);
  }

  #setKept(isKept) {
    if (this.#running) this.#end("Cancelled.", true);
    this.player.pause();
    this.transcript.setKept(isKept);
    keep(`card/${this.key}`, isKept ? this.about : undefined);
    keepSound(this.key, isKept && this.#file);
    if (isKept) this.place.replaceWith(this.root);
    else this.root.replaceWith((this.place = new Comment()));
  }

  #enqueue() {
    const { signal } = (this.#running = new AbortController());
    this.close.textContent = "Cancel";
    if (document.activeElement === this.retry) this.close.focus();
    this.retry.hidden = true;
    reportWaiting(this.status, this.#task);
    queue = queue.then(() => this.#persist(signal)).catch((error) => signal.aborted || this.#end(error, true));
  }

  get #task() {
    return IS_TRANSCRIPT.test(this.about.name) ? "" : "speech";
  }

  // It outlasts a restart of the server.
  async #persist(signal) {
    for (let tries = 1; ; tries++) {
      await untilPossible(this.#task, signal);
      await this.#requireFile();
      signal.throwIfAborted();
      try {
        return await (this.#task ? this.#transcribe(signal) : this.#open(signal));
      } catch (error) {
        await this.#requireFile();
        const isPassing = error instanceof Unavailable || ["connection_lost", "shutting_down"].includes(error.code);
        if (!isPassing || tries === MOST_TRIES) throw error;
        if (!signal.aborted) reportWaiting(this.status, this.#task);
      }
    }
  }

  // To fetch, a file that can't be read looks like a server that is down.
  async #requireFile() {
    try {
      await this.#file.stream().getReader().read();
    } catch {
      this.silent.hidden = false;
      throw new Error(`${this.about.name} can't be read. It may have been moved, changed or deleted.`);
    }
  }

  async #transcribe(signal) {
    report(this.status, "Transcribing…");
    const body = new FormData();
    const fields = { ...this.about.options, stream: "true", "include[]": "words" };
    for (const [name, value] of Object.entries(fields)) body.append(name, value);
    body.append("file", this.#file);
    // The lines of an earlier try stay, since they may have been corrected.
    const earlier = this.transcript.lines.map((line) => line.segment);
    const started = performance.now();
    for await (const event of events("speech", "v1/audio/transcriptions", { body, signal })) {
      if (event.type === "transcript.text.done") {
        const seconds = (performance.now() - started) / 1000;
        return this.#finish(event, `${clock(event.duration)} in ${seconds.toFixed(1)} s`);
      }
      const { delta, start, end, speaker, language, words } = event;
      const isKnown =
        start < earlier.at(-1)?.start || earlier.some((it) => it.start === start && it.speaker === speaker);
      const text = words?.map((word) => word.text).join("") ?? delta;
      if (!isKnown) this.transcript.add({ start, end, text, words, speaker, language });
    }
  }

  async #open(signal) {
    const saved = JSON.parse(await convert(this.#file, "json", this.about.name));
    signal.throwIfAborted();
    for (const { timed_words, ...segment } of saved.segments) {
      const words = timed_words?.map(([start, end, text]) => ({ start, end, text })) ?? segment.words;
      this.transcript.add({ ...segment, words });
    }
    this.#finish(saved, clock(saved.duration));
  }

  #finish({ duration, language, warnings = [] }, summary) {
    const languages = new Set(this.transcript.lines.map((line) => line.segment.language).filter(Boolean));
    language ??= languages.size === 1 ? [...languages][0] : null;
    if (!this.transcript.lines.length) summary = "No speech was found";
    Object.assign(this.about, { duration, language, warnings, summary });
    keep(`card/${this.key}`, this.about);
    this.#showResult();
  }

  #showResult() {
    const { name, options, warnings, summary } = this.about;
    for (const warning of warnings) {
      const split = element("button", {}, "Transcribe each channel");
      split.addEventListener("click", () => this.#file && Card.add(this.#file, { ...options, channels: "split" }));
      const text = warning.replace(`${name}: `, "").replace(ADVICE_TO_SPLIT, ". ");
      this.transcript.addWarning(text, ...(ADVICE_TO_SPLIT.test(warning) ? [split] : []));
    }
    const count = warnings.length;
    this.#end(count ? new Error(`${summary}, with ${count} warning${count > 1 ? "s" : ""}.`) : `${summary}.`);
  }

  #end(news, canRetry = false) {
    this.#running?.abort();
    this.#running = null;
    report(this.status, news);
    this.close.textContent = "Remove";
    this.retry.hidden = !canRetry;
  }
}

for (const [key, about] of restored("card/")) Card.restore(key, about);

byId("file").addEventListener("change", ({ target }) => {
  for (const file of target.files) Card.add(file, chosenOptions());
  target.value = ""; // or choosing the same file again would do nothing
});

// The whole page takes the drop, whatever the server's state: otherwise the browser leaves it to show the file.
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    byId("drop-zone").classList.toggle("over", type === "dragover");
    for (const item of type === "drop" ? event.dataTransfer.items : []) {
      if (item.kind === "file") Card.add(item.getAsFile(), chosenOptions(), item.webkitGetAsEntry()?.isDirectory);
    }
  });
}

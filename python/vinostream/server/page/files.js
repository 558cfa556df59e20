// Each file gets a card, and they are transcribed in turn.
import { byId, element, report } from "./dom.js";
import { events } from "./server.js";
import { clock, Transcript } from "./transcript.js";

let queue = Promise.resolve();

class Card {
  #addresses = [];
  #running = null;

  constructor(file, isFolder) {
    Object.assign(this, { file, isFolder, root: byId("card").content.firstElementChild.cloneNode(true) });
    for (const name of ["title", "player", "lines", "status", "downloads", "retry", "close"]) {
      this[name] = this.root.querySelector(`.${name}`);
    }
    this.title.textContent = file.name;
    this.root.setAttribute("aria-label", file.name);
    this.transcript = new Transcript(this.lines, this.player);
    this.player.addEventListener("loadedmetadata", () => (this.player.hidden = false));
    this.player.addEventListener("error", () => {
      this.player.replaceWith(element("p", { className: "note" }, "This browser can't play the file."));
    });
    this.retry.addEventListener("click", () => this.enqueue());
    this.close.addEventListener("click", () => (this.#running ? this.#end("Cancelled.", true) : this.#remove()));
    byId("files").append(this.root);
  }

  enqueue() {
    const { signal } = (this.#running = new AbortController());
    this.close.textContent = "Cancel";
    if (document.activeElement === this.retry) this.close.focus();
    this.retry.hidden = true;
    report(this.status, "Waiting…");
    queue = queue.then(() => this.#transcribe(signal)).catch((error) => signal.aborted || this.#end(error, true));
  }

  async #transcribe(signal) {
    const { file } = this;
    signal.throwIfAborted();
    if (this.isFolder) return this.#end(new Error(`${file.name} is a folder. Drop the files that are in it.`));
    // To fetch, a file that can't be read looks like a server that is down.
    await file.slice(0, 1).arrayBuffer().catch(() => {
      throw new Error(`${file.name} can't be read. It may have been moved or changed.`);
    });
    signal.throwIfAborted();
    report(this.status, "Transcribing…");

    const body = new FormData();
    body.append("stream", "true");
    body.append("include[]", "srt");
    body.append("include[]", "vtt");
    body.append("file", file);
    const started = performance.now();
    let isFirst = true;
    for await (const event of events("speech", "v1/audio/transcriptions", { body, signal })) {
      if (isFirst) {
        this.lines.replaceChildren(); // an earlier try's, which stayed until now
        this.player.src ||= this.#addressOf(file);
        isFirst = false;
      }
      if (event.type === "transcript.text.done") return this.#finish(event, (performance.now() - started) / 1000);
      this.transcript.addLine(event);
    }
  }

  #finish({ text, srt, vtt, duration, warnings = [] }, seconds) {
    for (const warning of warnings) this.transcript.addWarning(warning.replace(`${this.file.name}: `, ""));
    for (const [suffix, content] of Object.entries({ srt, vtt, txt: `${text}\n` })) {
      const href = this.#addressOf(new Blob([content], { type: "text/plain" }));
      const download = `${this.file.name.replace(/\.[^.]*$/, "")}.${suffix}`;
      this.downloads.append(element("a", { href, download, title: `Download ${download}` }, suffix.toUpperCase()));
    }
    const summary = text ? `${clock(duration)} in ${seconds.toFixed(1)} s` : "No speech was found";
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

  #remove() {
    this.#addresses.forEach(URL.revokeObjectURL);
    this.root.remove();
    byId("file").focus();
  }

  #addressOf(blob) {
    this.#addresses.push(URL.createObjectURL(blob));
    return this.#addresses.at(-1);
  }
}

byId("file").addEventListener("change", ({ target }) => {
  for (const file of target.files) new Card(file, false).enqueue();
  target.value = ""; // or choosing the same file again would do nothing
});

// The whole page takes the drop, whatever the server's state: otherwise the browser leaves it to show the file.
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    byId("drop-zone").classList.toggle("over", type === "dragover");
    for (const item of type === "drop" ? event.dataTransfer.items : []) {
      if (item.kind === "file") new Card(item.getAsFile(), item.webkitGetAsEntry()?.isDirectory).enqueue();
    }
  });
}

import { events } from "./api.js";
import { byId, element, following, report } from "./dom.js";

const [zone, player, lines, status, downloads] = ["drop-zone", "player", "lines", "file-status", "downloads"].map(byId);
let running = null;
let addresses = [];

function addressOf(blob) {
  addresses.push(URL.createObjectURL(blob));
  return addresses.at(-1);
}

function clock(seconds) {
  const whole = Math.floor(seconds);
  return `${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")}`;
}

function addLine({ delta, start, end }) {
  const line = element("button", {}, element("time", {}, clock(start)), element("span", { dir: "auto" }, delta.trim()));
  Object.assign(line.dataset, { start, end });
  line.addEventListener("click", () => {
    player.currentTime = start;
    player.play().catch((error) => {
      if (error.name !== "AbortError") report(status, new Error("This browser can't play the file."));
    });
  });
  following(lines, () => lines.append(element("li", {}, line)));
}

function offerDownloads(name, contents) {
  for (const [suffix, text] of Object.entries(contents)) {
    const href = addressOf(new Blob([text], { type: "text/plain" }));
    const download = `${name.replace(/\.[^.]*$/, "")}.${suffix}`;
    downloads.append(element("a", { href, download, title: `Download ${download}` }, suffix.toUpperCase()));
  }
}

async function transcribe(file) {
  running?.abort();
  const controller = (running = new AbortController());
  addresses.forEach(URL.revokeObjectURL);
  addresses = [];
  lines.replaceChildren();
  downloads.replaceChildren();
  Object.assign(player, { src: addressOf(file), hidden: false });
  byId("file-cancel").hidden = false;
  report(status, `Transcribing ${file.name}…`);

  const body = new FormData();
  body.append("stream", "true");
  body.append("include[]", "srt");
  body.append("include[]", "vtt");
  body.append("file", file);
  const started = performance.now();
  try {
    for await (const event of events("v1/audio/transcriptions", { body, signal: controller.signal })) {
      if (event.type === "transcript.text.delta") {
        addLine(event);
      } else {
        const seconds = ((performance.now() - started) / 1000).toFixed(1);
        report(status, event.text ? `${file.name}: ${clock(event.duration)} in ${seconds} s` : "No speech was found.");
        offerDownloads(file.name, { srt: event.srt, vtt: event.vtt, txt: `${event.text}\n` });
      }
    }
  } catch (error) {
    if (running === controller) report(status, controller.signal.aborted ? "Cancelled." : error);
  }
  if (running === controller) byId("file-cancel").hidden = true;
}

byId("file").addEventListener("change", ({ target }) => {
  if (target.files.length) transcribe(target.files[0]);
  target.value = ""; // or choosing the same file again would do nothing
});
byId("file-cancel").addEventListener("click", () => running.abort());

// The whole page takes the drop: beside the zone, the browser would leave the page to show the file.
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (byId("file-panel").hidden || !event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    zone.classList.toggle("over", type === "dragover");
    if (type === "drop" && event.dataTransfer.files.length) transcribe(event.dataTransfer.files[0]);
  });
}

player.addEventListener("timeupdate", () => {
  const now = player.currentTime + 0.01; // a seek lands a little early
  for (const line of lines.querySelectorAll("button")) {
    line.ariaCurrent = line.dataset.start <= now && now < line.dataset.end ? "true" : null;
  }
});

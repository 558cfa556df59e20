// The choices for the files that are added next.
import { byId } from "./dom.js";
import { fetchText, obstacle, server } from "./server.js";
import { keep, restored } from "./storage.js";

const form = byId("options");
const wanted = Object.fromEntries(restored("option/"));
let listedFor = "";

// As fields of a transcription.
export function chosenOptions() {
  const { speakers, ...fields } = Object.fromEntries(new FormData(form));
  return { ...fields, ...(speakers === "find" ? { diarize: "true" } : { num_speakers: speakers }) };
}

function restore() {
  for (const select of form.elements) {
    select.value = wanted[select.name] ?? "";
    select.selectedIndex = Math.max(select.selectedIndex, 0);
  }
}

form.addEventListener("change", ({ target }) => keep(`option/${target.name}`, (wanted[target.name] = target.value)));

server.addEventListener("change", async () => {
  const models = server.models.map((model) => model.id).join();
  if (obstacle("speech") || models === listedFor) return;
  listedFor = models;
  const answer = await fetchText("speech", "v1/audio/languages").catch(() => {});
  if (!answer) return;
  const options = JSON.parse(answer).data.map(({ id, name }) => new Option(name[0].toUpperCase() + name.slice(1), id));
  const { language } = form.elements;
  language.replaceChildren(language.options[0], ...options.sort((a, b) => a.text.localeCompare(b.text)));
  restore();
});

restore();

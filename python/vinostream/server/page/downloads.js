// The server writes the files, with the library's own code.
import { element, report } from "./dom.js";
import { fetchText } from "./server.js";

const FORMATS = ["srt", "vtt", "ass", "txt", "md", "tsv", "json", "rttm"];

// `body` is a transcript in any format that the library reads.
export function convert(body, format, name = "audio") {
  return fetchText("", `v1/transcripts/convert?${new URLSearchParams({ format, name })}`, { method: "POST", body });
}

export function asJson({ segments, ...rest }) {
  return JSON.stringify({ version: 1, ...rest, segments });
}

// Fills `box` with a button for each format. `transcript` gives the fields of the json format as they are then.
export function offerDownloads(box, status, name, transcript) {
  async function download(format) {
    const saved = asJson(transcript());
    const content = await convert(saved, format, name).catch((error) => {
      if (format !== "json") throw error;
      return saved; // the work can be taken away even when the server is gone
    });
    const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
    element("a", { href, download: `${name}.${format}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  for (const format of FORMATS) {
    const properties = { className: format, title: `Download ${name}.${format}` };
    const button = box.appendChild(element("button", properties, format.toUpperCase()));
    button.addEventListener("click", () => {
      report(status, "");
      download(format).catch((error) => report(status, error));
    });
  }
}

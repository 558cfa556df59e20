import { openMicrophone } from "./capture.js";
import { byId, following, report } from "./dom.js";
import { offerDownloads } from "./downloads.js";
import { diagnose, openSocket } from "./server.js";
import { keep, newKey, restored } from "./storage.js";
import { change } from "./undo.js";

const [button, status, stable, tentative] = ["listen", "live-status", "stable", "tentative"].map(byId);
let turns = new Map(restored("caption/")); // each is a segment, whose words are the pieces that it came in
let isListening = false;
let stop = null;

function draw() {
  const lines = [...turns.values()].map((turn) => `${turn.text.trim()}\n`);
  stable.replaceChildren(...lines);
}

async function listen() {
  const microphone = await openMicrophone("speech");
  const offset = [...turns.values()].at(-1)?.end ?? 0; // each session's times go on from the one before
  let [key, guess, refusal, outcome] = [null, "", undefined, ""];

  function show({ stable: text, tentative: next, start, end, end_of_turn }) {
    following(byId("captions"), () => {
      if (text) {
        const word = { start: offset + start, end: offset + end, text };
        stable.append(turns.has(key) ? text : text.trimStart());
        if (!turns.has(key)) turns.set((key = newKey()), { start: word.start, text: "", words: [] });
        const turn = turns.get(key);
        Object.assign(turn, { end: word.end, text: turn.text + text }).words.push(word);
        keep(`caption/${key}`, turn);
      }
      if (end_of_turn && turns.has(key)) stable.append("\n");
      if (end_of_turn) key = null;
      guess = next;
      tentative.textContent = key ? next : next.trimStart();
    });
  }

  function end() {
    socket.close();
    microphone.close();
    const start = ([...turns.values()].at(-1)?.end ?? offset) - offset;
    // No better guess will come.
    show({ stable: guess, tentative: "", start, end: Math.max(microphone.seconds(), start), end_of_turn: true });
    [isListening, stop, button.textContent] = [false, null, "Start listening"];
    report(status, outcome);
  }

  const onEvent = (event) => (event.error ? (refusal = event.error) : show(event));
  const socket = openSocket(`v1/audio/live?sample_rate=${microphone.sampleRate}`, onEvent, async (isClean) => {
    end();
    const news = isClean ? outcome : await diagnose("speech", refusal);
    if (!isListening) report(status, news);
  });
  [stop, button.textContent] = [end, "Stop listening"];

  await socket.opened;
  microphone.read(socket.send);
  report(status, "Listening…");
  stop = () => {
    stop = end; // a second press doesn't wait for the last words
    microphone.close();
    socket.send(JSON.stringify({ type: "finish" }));
    report(status, "Finishing…");
  };
  microphone.whenLost(() => {
    outcome = new Error("Captions ended, because the microphone was taken away.");
    stop();
  });
}

button.addEventListener("click", () => {
  if (isListening) return stop?.();
  isListening = true;
  report(status, "Starting…");
  listen().catch((error) => {
    isListening = false;
    report(status, error);
  });
});

byId("clear-captions").addEventListener("click", () => {
  const cleared = [...turns];
  const set = (areKept) => {
    for (const [key, turn] of cleared) {
      keep(`caption/${key}`, areKept ? turn : undefined);
      turns.delete(key);
    }
    if (areKept) turns = new Map([...cleared, ...turns]);
    draw();
  };
  change("Cleared the captions", set, true, false);
  byId("undo").focus();
});

addEventListener("pagehide", () => {
  while (stop) stop(); // which keeps the tentative text
});
offerDownloads(byId("caption-downloads"), byId("caption-status"), "captions", () => ({
  segments: [...turns.values()],
}));
draw();

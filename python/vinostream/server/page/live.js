import { openSocket } from "./api.js";
import { byId, following, report } from "./dom.js";

const [button, status, stable, tentative] = ["listen", "live-status", "stable", "tentative"].map(byId);
let state = "idle"; // or "listening", or "busy" on the way between the two
let finish = null;

function enter(next, news) {
  state = next;
  button.textContent = next === "listening" ? "Stop listening" : "Start listening";
  report(status, news);
}

function show(event) {
  following(byId("captions"), () => {
    const startsLine = /(^|\n)$/.test(stable.textContent);
    if (event.stable) stable.append(startsLine ? event.stable.trimStart() : event.stable);
    if (event.end_of_turn && !/(^|\n)$/.test(stable.textContent)) stable.append("\n");
    tentative.textContent = startsLine && !event.stable ? event.tentative.trimStart() : event.tentative;
  });
}

async function openMicrophone() {
  if (!navigator.mediaDevices) throw new Error("Browsers offer the microphone only on localhost or over HTTPS.");
  const audio = new AudioContext();
  let input = null;
  const close = () => {
    input?.getTracks().forEach((track) => track.stop());
    if (audio.state !== "closed") audio.close();
  };
  try {
    await audio.audioWorklet.addModule(new URL("microphone.js", import.meta.url));
    input = await navigator.mediaDevices.getUserMedia({ audio: { channelCount: 1 } });
  } catch (error) {
    close();
    throw new Error(`The microphone can't be used: ${error.message}`);
  }
  const node = new AudioWorkletNode(audio, "microphone", { numberOfOutputs: 0 });
  audio.createMediaStreamSource(input).connect(node);
  return { port: node.port, sampleRate: audio.sampleRate, close };
}

async function listen() {
  enter("busy", "Starting…");
  const microphone = await openMicrophone();
  const socket = openSocket(`v1/audio/live?sample_rate=${microphone.sampleRate}`);
  let failure = null;

  socket.onopen = () => {
    microphone.port.onmessage = ({ data }) => socket.send(data); // the port has kept what was said until now
    enter("listening", "Listening…");
  };
  socket.onmessage = ({ data }) => {
    const event = JSON.parse(data);
    if (event.error) failure = new Error(event.error.message);
    else show(event);
  };
  socket.onclose = ({ code }) => {
    microphone.close();
    tentative.textContent = "";
    enter("idle", failure ?? (code === 1000 ? "" : new Error("The connection was lost.")));
  };
  finish = () => {
    microphone.port.onmessage = null;
    microphone.close();
    socket.send(JSON.stringify({ type: "finish" }));
    enter("busy", "Finishing…");
  };
}

button.addEventListener("click", () => {
  if (state === "idle") listen().catch((error) => enter("idle", error));
  else if (state === "listening") finish();
});

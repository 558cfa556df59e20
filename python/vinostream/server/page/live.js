import { byId, following, report } from "./dom.js";
import { openMicrophone } from "./capture.js";
import { diagnose, openSocket } from "./server.js";

const PATIENCE = 15000; // for a server that owes us an answer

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

async function listen() {
  enter("busy", "Starting…");
  const microphone = await openMicrophone();
  const socket = openSocket(`v1/audio/live?sample_rate=${microphone.sampleRate}`);
  let outcome = "";
  let refusal;
  let timer = null;

  function end(news) {
    clearTimeout(timer);
    socket.onopen = socket.onmessage = socket.onclose = microphone.port.onmessage = null;
    socket.close();
    microphone.close();
    show({ stable: tentative.textContent, tentative: "", end_of_turn: true }); // no better guess will come
    enter("idle", news);
  }

  function expectAnswer() {
    clearTimeout(timer);
    timer = setTimeout(() => end(new Error("Captions ended, because the server stopped answering.")), PATIENCE);
  }

  finish = (news) => {
    outcome = news;
    microphone.port.onmessage = null;
    microphone.close();
    socket.send(JSON.stringify({ type: "finish" }));
    enter("busy", "Finishing…");
    expectAnswer();
  };
  socket.onopen = () => {
    clearTimeout(timer);
    microphone.port.onmessage = ({ data }) => socket.send(data); // the port has kept what was said until now
    enter("listening", "Listening…");
    microphone.track.onended = () => finish(new Error("Captions ended, because the microphone was taken away."));
    if (microphone.track.readyState === "ended") microphone.track.onended();
  };
  socket.onmessage = ({ data }) => {
    const event = JSON.parse(data);
    if (event.error) refusal = event.error.message;
    else show(event);
    if (state === "busy") expectAnswer();
  };
  socket.onclose = async ({ code }) => {
    if (code === 1000) return end(outcome);
    end("");
    const error = await diagnose("speech", refusal);
    if (state === "idle") report(status, error);
  };
  expectAnswer();
}

button.addEventListener("click", () => {
  if (state === "idle") listen().catch((error) => enter("idle", error));
  else if (state === "listening") finish("");
});

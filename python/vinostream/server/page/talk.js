// A client of /v1/realtime. The page plays the sound, so it is the page that tells the server how much was heard.
import { openMicrophone } from "./capture.js";
import { byId, element, following, report } from "./dom.js";
import { Player } from "./player.js";
import { diagnose, openSocket } from "./server.js";

const RATE = 24000;
const PATIENCE = 15000; // for a server that owes us an answer
const TASKS = byId("talk-panel").dataset.task;
const SESSION = {
  type: "realtime",
  instructions: "You are a voice assistant. Answer in a few short sentences.",
  audio: { input: { transcription: {}, turn_detection: { type: "semantic_vad" } } },
};

const [button, hush, status, turns] = ["talk", "hush", "talk-status", "talk-turns"].map(byId);
let call = null;
let isStarting = false;

class Call {
  #bubbles = new Map(); // by the item's id
  #socket = openSocket("v1/realtime");
  #player = new Player(RATE, () => this.#showState());
  #timer = setTimeout(() => this.end(new Error("The server didn't answer.")), PATIENCE);
  #microphone;
  #isResponding = false;
  #refusal;

  constructor(microphone) {
    this.#microphone = microphone;
    microphone.track.onended = () => this.end(new Error("The talk ended, because the microphone was taken away."));
    this.#socket.onmessage = ({ data }) => following(turns, () => this.#handle(JSON.parse(data)));
    this.#socket.onclose = async () => {
      this.end("");
      const error = await diagnose(TASKS, this.#refusal);
      if (!call) report(status, error);
    };
  }

  // Stops the voice, and has the history cut where it stopped.
  interrupt() {
    const { item: item_id, isPlaying } = this.#player;
    const audio_end_ms = this.#player.stop();
    if (item_id && (isPlaying || this.#isResponding)) {
      this.#send("conversation.item.truncate", { item_id, content_index: 0, audio_end_ms });
      this.#bubbles.get(item_id).dataset.cut = audio_end_ms;
    }
    this.#showState();
  }

  end(news) {
    clearTimeout(this.#timer);
    this.#socket.onmessage = this.#socket.onclose = this.#microphone.port.onmessage = null;
    this.#socket.close();
    this.#microphone.close();
    this.#player.close();
    for (const bubble of this.#bubbles.values()) if (!bubble.textContent) bubble.remove();
    call = null;
    hush.disabled = true;
    button.textContent = "Start talking";
    report(status, news);
  }

  #handle(event) {
    const bubble = this.#bubbles.get(event.item_id ?? event.item?.id);
    switch (event.type) {
      case "session.created":
        clearTimeout(this.#timer);
        this.#send("session.update", { session: SESSION });
        this.#microphone.port.onmessage = ({ data }) => {
          this.#send("input_audio_buffer.append", { audio: btoa(String.fromCharCode(...new Uint8Array(data))) });
        };
        turns.replaceChildren(); // each talk has a history of its own
        return this.#showState();
      case "input_audio_buffer.speech_started":
        this.interrupt();
        return this.#addBubble(event.item_id, "user");
      case "conversation.item.input_audio_transcription.delta":
      case "response.output_audio_transcript.delta":
        return bubble?.append(event.delta);
      case "conversation.item.input_audio_transcription.completed":
        return event.transcript || bubble?.remove();
      case "response.output_item.added":
        this.#isResponding = true;
        return this.#addBubble(event.item.id, "assistant");
      case "response.output_audio.delta":
        if (bubble.dataset.cut) return; // it was on its way
        this.#player.play(event.item_id, Uint8Array.from(atob(event.delta), (byte) => byte.charCodeAt(0)));
        return this.#showState();
      case "response.done":
        this.#isResponding = false;
        if (event.response.status === "failed") report(status, new Error(event.response.status_details.error.message));
        return;
      case "conversation.item.truncated":
        return this.#send("conversation.item.retrieve", { item_id: event.item_id });
      case "conversation.item.retrieved":
        return bubble && showCut(bubble, event.item.content[0].transcript);
      case "conversation.item.deleted":
        bubble?.remove();
        return this.#bubbles.delete(event.item_id);
      case "error":
        this.#refusal = event.error.message;
        return report(status, new Error(this.#refusal));
    }
  }

  #addBubble(id, className) {
    this.#bubbles.set(id, turns.appendChild(element("p", { className, dir: "auto" })));
  }

  #showState() {
    hush.disabled = !this.#player.isPlaying;
    report(status, this.#player.isPlaying ? "Speaking. Talk to interrupt." : "Listening…");
  }

  #send(type, fields) {
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify({ type, ...fields }));
  }
}

function showCut(bubble, heard) {
  const unheard = bubble.textContent.slice(heard.length);
  bubble.replaceChildren(heard, element("del", { title: "Not heard, and so not in the history" }, unheard));
}

button.addEventListener("click", async () => {
  if (call) return call.end("");
  if (isStarting) return;
  isStarting = true;
  report(status, "Starting…");
  try {
    call = new Call(await openMicrophone(RATE));
    button.textContent = "Stop talking";
  } catch (error) {
    report(status, error);
  }
  isStarting = false;
});
hush.addEventListener("click", () => call?.interrupt());

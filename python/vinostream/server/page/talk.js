// A client of /v1/realtime. The page plays the sound, so it is the page that tells the server how much was heard.
import { openMicrophone } from "./capture.js";
import { byId, report } from "./dom.js";
import { Player } from "./player.js";
import { diagnose, openSocket } from "./server.js";
import { CUT_OFF, Turns } from "./turns.js";

const RATE = 24000;
const TASKS = byId("talk-panel").dataset.task;
const SESSION = {
  type: "realtime",
  instructions: "You are a voice assistant. Answer in a few short sentences.",
  audio: { input: { transcription: {}, turn_detection: { type: "semantic_vad" } } },
};

const [button, hush, fresh, status] = ["talk", "hush", "new-talk", "talk-status"].map(byId);
const turns = new Turns("talk/", byId("talk-turns"));
let call = null; // it stays after its end, since its sound may still be playing
let isStarting = false;

class Call {
  isOpen = true;
  #turns = new Map(); // by the item's id
  #socket = openSocket(
    "v1/realtime",
    (event) => this.#handle(event),
    () => this.#lose(),
  );
  #player = new Player(RATE, () => this.#showState());
  #microphone;
  #response = null; // the one in progress
  #unconfirmedCuts = 0;
  #owesReply = false;
  #failure;

  constructor(microphone) {
    this.#microphone = microphone;
  }

  // Stops the voice, and has the history cut where it stopped.
  interrupt() {
    const { item: item_id, isPlaying } = this.#player;
    const { milliseconds: audio_end_ms, characters } = this.#player.stop();
    if (item_id && (isPlaying || item_id === this.#response?.item)) {
      const turn = this.#turns.get(item_id);
      showCut(turn, turn.record.text.slice(0, characters + 1).replace(/\s\S*$|^\S$/, ""));
      turn.bubble.dataset.cut = audio_end_ms;
      this.#unconfirmedCuts++;
      this.#send("conversation.item.truncate", { item_id, content_index: 0, audio_end_ms, event_id: "cut" });
    }
    this.#showState();
  }

  end(news) {
    this.interrupt();
    this.#close();
    report(status, news);
  }

  async #lose() {
    this.#turns.get(this.#response?.item)?.update({ note: CUT_OFF });
    this.#close();
    report(status, "");
    const error = await diagnose(TASKS, this.#failure);
    if (call === this && !isStarting) report(status, error);
  }

  #close() {
    this.#socket.close();
    this.#microphone.close();
    for (const turn of this.#turns.values()) if (!turn.bubble.textContent) turns.remove(turn);
    [this.isOpen, this.#response, button.textContent, fresh.disabled] = [false, null, "Start talking", false];
    this.#showState();
  }

  #begin() {
    this.#send("session.update", { session: SESSION });
    for (const [number, turn] of turns.remembered.entries()) {
      const { role, text } = turn.record;
      const content = [{ type: role === "user" ? "input_text" : "output_text", text }];
      this.#turns.set(`earlier_${number}`, turn);
      this.#send("conversation.item.create", { item: { id: `earlier_${number}`, type: "message", role, content } });
    }
    this.#microphone.read((samples) => {
      this.#send("input_audio_buffer.append", { audio: btoa(String.fromCharCode(...new Uint8Array(samples))) });
    });
    this.#showState();
    this.#microphone.whenLost(() => this.end(new Error("The talk ended, because the microphone was taken away.")));
  }

  #handle(event) {
    const id = event.item_id ?? event.item?.id;
    const turn = this.#turns.get(id);
    switch (event.type) {
      case "session.created":
        return this.#begin();
      case "input_audio_buffer.speech_started":
        [this.#failure, this.#owesReply] = [undefined, false]; // the server answers this turn by itself
        this.interrupt();
        return this.#turns.set(id, turns.add({ role: "user" }));
      case "conversation.item.input_audio_transcription.delta":
        return turn?.append(event.delta);
      case "conversation.item.input_audio_transcription.completed":
        return event.transcript || (turn && turns.remove(turn));
      case "response.created":
        // One that began before the server knew of a cut builds on words that were never heard. It is made again.
        this.#owesReply = this.#unconfirmedCuts > 0;
        this.#response = { isStale: this.#owesReply };
        return this.#showState();
      case "response.output_item.added":
        if (this.#response.isStale) return this.#send("conversation.item.delete", { item_id: id, event_id: "redo" });
        this.interrupt();
        this.#response.item = id;
        return this.#turns.set(id, turns.add({ role: "assistant" }));
      case "response.output_audio.delta":
        if (!turn || turn.bubble.dataset.cut) return; // it was on its way
        this.#player.play(
          id,
          Uint8Array.from(atob(event.delta), (byte) => byte.charCodeAt(0)),
        );
        return this.#showState();
      case "response.output_audio_transcript.delta":
        if (turn?.bubble.dataset.cut) return turn.update({ unheard: turn.record.unheard + event.delta });
        turn?.append(event.delta);
        return turn && this.#player.reach(turn.record.text.length);
      case "response.done":
        if (event.response.status === "failed") {
          this.#failure = event.response.status_details.error;
          this.#turns.get(this.#response.item)?.update({ note: CUT_OFF });
        }
        this.#response = null;
        return this.#replyIfOwed();
      case "conversation.item.truncated":
        this.#unconfirmedCuts--;
        this.#send("conversation.item.retrieve", { item_id: id, event_id: "redo" });
        return this.#replyIfOwed();
      case "conversation.item.retrieved":
        return turn && showCut(turn, event.item.content[0].transcript);
      case "conversation.item.deleted":
        return turn?.update({ isForgotten: true });
      case "error":
        // The item is gone already, or a newer turn is being answered.
        if (event.error.event_id === "cut") this.#unconfirmedCuts--;
        else if (event.error.event_id !== "redo") this.#failure = event.error;
        return this.#replyIfOwed();
    }
  }

  #replyIfOwed() {
    if (this.#owesReply && !this.#unconfirmedCuts && !this.#response) {
      this.#owesReply = false;
      this.#send("response.create", { event_id: "redo" });
    }
    this.#showState();
  }

  #showState() {
    const { isPlaying, item } = this.#player;
    const isSpeaking = isPlaying || (item && item === this.#response?.item);
    hush.disabled = !isSpeaking;
    if (!this.isOpen) return isPlaying || this.#player.close();
    const state = isSpeaking ? "Speaking. Talk to interrupt." : this.#response ? "Thinking…" : "Listening…";
    report(status, this.#failure ? new Error(this.#failure.message) : state);
  }

  #send(type, fields) {
    this.#socket.send(JSON.stringify({ type, ...fields }));
  }
}

function showCut(turn, heard) {
  turn.update({ text: heard, unheard: turn.bubble.textContent.slice(heard.length) });
}

button.addEventListener("click", async () => {
  if (call?.isOpen) return call.end("");
  if (isStarting) return;
  isStarting = true;
  call?.interrupt();
  report(status, "Starting…");
  try {
    call = new Call(await openMicrophone(TASKS, RATE));
    [button.textContent, fresh.disabled] = ["Stop talking", true];
  } catch (error) {
    report(status, error);
  }
  isStarting = false;
});
hush.addEventListener("click", () => call.interrupt());
fresh.addEventListener("click", () => turns.clear("Cleared the talk"));
addEventListener("pagehide", () => call?.end(""));

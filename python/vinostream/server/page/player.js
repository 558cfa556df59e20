// Plays a reply's chunks back to back, and knows how much of them has sounded.
const LEAD = 0.03; // seconds; a chunk that started in the past would overlap the next

export class Player {
  #audio;
  #chunks = [];
  #marks = []; // [seconds of sound, characters of text] that belong together
  #onSilence;
  item = null; // the id of the reply

  constructor(sampleRate, onSilence) {
    this.#audio = new AudioContext({ sampleRate });
    this.#onSilence = onSilence;
  }

  get isPlaying() {
    return this.#end > this.#audio.currentTime;
  }

  get #end() {
    return this.#chunks.at(-1)?.end ?? 0;
  }

  play(item, bytes) {
    if (item !== this.item) this.stop();
    this.item = item;
    const samples = new Int16Array(bytes.buffer);
    const buffer = new AudioBuffer({ length: samples.length, sampleRate: this.#audio.sampleRate });
    buffer.copyToChannel(
      Float32Array.from(samples, (sample) => sample / 32768),
      0,
    );
    const source = new AudioBufferSourceNode(this.#audio, { buffer });
    const start = this.isPlaying ? this.#end : this.#audio.currentTime + LEAD;
    source.connect(this.#audio.destination);
    source.onended = () => source === this.#chunks.at(-1)?.source && this.#onSilence();
    source.start(start);
    this.#chunks.push({ source, start, end: start + buffer.duration });
  }

  // The sound so far says so many characters of the reply.
  reach(characters) {
    this.#marks.push([this.#secondsUntil(Infinity), characters]);
  }

  // Gives what was heard. The characters are a guess, for want of the times of words.
  stop() {
    const seconds = this.#secondsUntil(this.#audio.currentTime - (this.#audio.outputLatency ?? 0));
    const [from, known] = this.#marks.findLast(([end]) => end <= seconds) ?? [0, 0];
    const [to, next] = this.#marks.find(([end]) => end > seconds) ?? [Infinity, known];
    for (const { source } of this.#chunks) source.stop();
    [this.#chunks, this.#marks, this.item] = [[], [], null];
    const characters = Math.floor(known + ((next - known) * (seconds - from)) / (to - from));
    return { milliseconds: Math.floor(seconds * 1000), characters };
  }

  close() {
    this.stop();
    if (this.#audio.state !== "closed") this.#audio.close().catch(() => {});
  }

  #secondsUntil(time) {
    return this.#chunks.reduce((sum, { start, end }) => sum + Math.max(0, Math.min(time, end) - start), 0);
  }
}

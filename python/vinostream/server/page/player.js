// Plays a reply's chunks back to back, and knows how much of them has sounded.
const LEAD = 0.03; // seconds; a chunk that started in the past would overlap the next

export class Player {
  #audio;
  #chunks = [];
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
    buffer.copyToChannel(Float32Array.from(samples, (sample) => sample / 32768), 0);
    const source = new AudioBufferSourceNode(this.#audio, { buffer });
    const start = this.isPlaying ? this.#end : this.#audio.currentTime + LEAD;
    source.connect(this.#audio.destination);
    source.onended = () => source === this.#chunks.at(-1)?.source && this.#onSilence();
    source.start(start);
    this.#chunks.push({ source, start, end: start + buffer.duration });
  }

  // Gives the milliseconds that were heard.
  stop() {
    const now = this.#audio.currentTime - (this.#audio.outputLatency ?? 0);
    let heard = 0;
    for (const { source, start, end } of this.#chunks.splice(0)) {
      source.stop();
      heard += Math.max(0, Math.min(now, end) - start);
    }
    this.item = null;
    return Math.floor(heard * 1000);
  }

  close() {
    this.stop();
    this.#audio.close();
  }
}

// Runs on the audio thread, and posts the microphone's sound as 16-bit samples, 20 ms at a time. Each is the mean of the
// input over its own span of time: not every browser connects a microphone to a context of another rate.
class Microphone extends AudioWorkletProcessor {
  filled = 0;
  sum = 0;
  covered = 0; // how much of the next sample's span is in `sum`

  constructor({ processorOptions }) {
    super();
    this.ratio = processorOptions.sampleRate / sampleRate;
    this.chunk = new Int16Array(Math.round(processorOptions.sampleRate / 50));
  }

  process([[samples = []]]) {
    for (const sample of samples) {
      let span = this.ratio;
      while (this.covered + span >= 1) {
        this.add(this.sum + sample * (1 - this.covered));
        span -= 1 - this.covered;
        this.sum = this.covered = 0;
      }
      this.sum += sample * span;
      this.covered += span;
    }
    return true;
  }

  add(sample) {
    this.chunk[this.filled++] = Math.max(-1, Math.min(1, sample)) * 32767;
    if (this.filled === this.chunk.length) {
      this.port.postMessage(this.chunk.slice().buffer);
      this.filled = 0;
    }
  }
}

registerProcessor("microphone", Microphone);

// Runs on the audio thread, and posts the input as 16-bit samples at the rate that it is given.

const FRAME_SAMPLES = 512;

registerProcessor("sampler", class extends AudioWorkletProcessor {
  frame = new Int16Array(FRAME_SAMPLES);
  filled = 0;
  previous = 0;
  // Where the next sample to post lies, in input samples after `previous`.
  position = 0;

  constructor({ processorOptions }) {
    super();
    this.step = sampleRate / processorOptions.rate;
  }

  process([[samples = []]]) {
    for (const sample of samples) {
      for (; this.position < 1; this.position += this.step) {
        const value = this.previous + (sample - this.previous) * this.position;
        this.frame[this.filled++] = 32767 * Math.max(-1, Math.min(1, value));
        if (this.filled === FRAME_SAMPLES) {
          this.port.postMessage(this.frame);
          this.filled = 0;
        }
      }
      this.position -= 1;
      this.previous = sample;
    }
    return true;
  }
});

// The microphone, as 16-bit mono samples at 16 kHz.

import { _ } from "./page.js";

export const SAMPLE_RATE = 16_000;

function whyNotOpened({ name }) {
  if (name === "NotAllowedError") return _("The browser did not allow the microphone. Allow it for this site, and try again.");
  if (name === "NotFoundError") return _("No microphone was found.");
  return _("The microphone could not be opened. Another program may be using it.");
}

// Calls `onSamples` with each Int16Array. Resolves to the function that stops it.
export async function listen(onSamples) {
  if (!navigator.mediaDevices) {
    throw new Error(_("A browser offers the microphone only over HTTPS, or on localhost."));
  }
  let stream, context, sampler;
  const stop = () => {
    if (sampler) sampler.port.onmessage = null;
    stream?.getTracks().forEach((track) => track.stop());
    if (context && context.state !== "closed") context.close();
  };
  try {
    stream = await navigator.mediaDevices.getUserMedia({ audio: true });
    context = new AudioContext();
    sampler = await sampled(stream, context);
  } catch (error) {
    stop();
    throw new Error(whyNotOpened(error));
  }
  sampler.port.onmessage = ({ data }) => onSamples(data);
  return stop;
}

async function sampled(stream, context) {
  await context.audioWorklet.addModule("/console/static/sampler.js");
  const sampler = new AudioWorkletNode(context, "sampler", {
    numberOfOutputs: 0,
    channelCount: 1,
    channelCountMode: "explicit",
    processorOptions: { rate: SAMPLE_RATE },
  });
  // Firefox cannot feed a microphone to a context of another rate. So filter, then resample.
  const lowPass = () => new BiquadFilterNode(context, { frequency: 0.45 * SAMPLE_RATE, Q: -3 });
  context.createMediaStreamSource(stream).connect(lowPass()).connect(lowPass()).connect(sampler);
  return sampler;
}

export function wavFile(chunks, name) {
  const bytes = chunks.reduce((sum, chunk) => sum + chunk.byteLength, 0);
  const u32 = (...values) => new Uint32Array(values);
  const u16 = (...values) => new Uint16Array(values);
  const format = [u32(16), u16(1, 1), u32(SAMPLE_RATE, 2 * SAMPLE_RATE), u16(2, 16)];
  return new File(["RIFF", u32(36 + bytes), "WAVEfmt ", ...format, "data", u32(bytes), ...chunks], name);
}

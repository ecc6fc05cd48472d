// Talk to PENNY: the browser's end of /ws/voice.

import { ROOT, byId, element, showProblem } from "./page.js";
import { listen } from "./microphone.js";

const COMPONENTS = { asr: "Heard", llm: "Answered", tts: "Spoken" };
const form = byId("call");

// Plays samples back to back. They arrive faster than they play.
class Speaker {
  context = new AudioContext();
  sources = new Set();
  endsAt = 0;

  play(bytes, sampleRate) {
    const samples = Float32Array.from(new Int16Array(bytes), (sample) => sample / 32768);
    const buffer = new AudioBuffer({ length: samples.length, sampleRate });
    buffer.copyToChannel(samples, 0);
    const source = new AudioBufferSourceNode(this.context, { buffer });
    source.connect(this.context.destination);
    source.onended = () => this.sources.delete(source);
    this.sources.add(source);
    this.endsAt = Math.max(this.endsAt, this.context.currentTime);
    source.start(this.endsAt);
    this.endsAt += buffer.duration;
  }

  hush() {
    this.sources.forEach((source) => source.stop());
    this.endsAt = 0;
  }
}

function setState(text, tone = "busy") {
  Object.assign(byId("state"), { textContent: text, className: `badge ${tone}` });
}

function say(className, ...parts) {
  const line = byId("said").appendChild(element("li", { className }, ...parts));
  line.scrollIntoView({ block: "nearest" });
  return line;
}

function showCall(isOn) {
  byId("terms").disabled = byId("start").hidden = isOn;
  byId("during").hidden = !isOn;
  byId(isOn ? "hang-up" : "start").focus();
}

// Where each part of a turn ran. Speech is a request for each sentence, so like ones show once.
function places(steps) {
  const links = new Map();
  for (const { component, trace_id: id, deployment_used: used } of steps) {
    if (!used) continue;
    const text = `${COMPONENTS[component]} by ${used.provider_used}`;
    const className = `tier ${used.tier_used.toLowerCase()}`;
    const href = `${ROOT}/console/traces/${id}`;
    links.set(text, element("a", { href, target: "_blank", className }, text));
  }
  return element("small", {}, ...links.values());
}

async function call() {
  const { lang, mode, sensitivity, headphones } = Object.fromEntries(new FormData(form));
  let outputRate, answer, socket;
  const send = (type, fields) => socket.send(JSON.stringify({ type, ...fields }));
  const stopListening = await listen((samples) => {
    if (!outputRate || socket.readyState !== WebSocket.OPEN) return;
    // From a loudspeaker, the answer could interrupt itself.
    socket.send(speaker.sources.size && !headphones ? samples.fill(0) : samples);
  });
  const speaker = new Speaker();

  const handlers = {
    progress: ({ note }) => setState(note || "Starting"),
    session_started({ output_sample_rate: rate }) {
      outputRate = rate;
      setState("Listening", "good");
    },
    speech_started: () => setState("Hearing you", "good"),
    speech_ended: () => setState("Thinking"),
    transcript: ({ text }) => text && say("you", text),
    sentence({ text }) {
      (answer ??= say("penny")).append(`${text} `);
      setState("Speaking");
    },
    turn_ended({ status, text, steps }) {
      if (status === "interrupted") {
        speaker.hush();
        answer?.replaceChildren(`${text ?? ""}…`);
      }
      answer?.append(places(steps));
      answer = null;
      setState("Listening", "good");
    },
    error: ({ message }) => showProblem(message),
    session_ended({ memory_id: id }) {
      const kept = element("a", { href: `${ROOT}/console/memories/${id}` }, "Kept as a memory");
      say("aside", id ? kept : "Nothing was remembered");
    },
  };

  socket = new WebSocket(`${location.origin.replace("http", "ws")}${ROOT}/console/voice`);
  socket.binaryType = "arraybuffer";
  socket.onopen = () => send("session_start", {
    deployment: { mode: mode || null },
    security: { data_sensitivity: sensitivity },
    planos: { lang: lang || null },
  });
  socket.onmessage = ({ data }) => {
    if (typeof data !== "string") return speaker.play(data, outputRate);
    const message = JSON.parse(data);
    handlers[message.type]?.(message);
  };
  socket.onclose = ({ wasClean }) => {
    if (!wasClean) {
      showProblem("The connection was refused or lost. Too many conversations may be open, or a proxy may not pass WebSockets on.");
    }
    stopListening();
    speaker.context.close();
    setState("Ended", "");
    showCall(false);
  };
  byId("interrupt").onclick = () => outputRate && send("interrupt");
  byId("hang-up").onclick = () => {
    if (!outputRate) return socket.close();
    stopListening();
    speaker.hush();
    setState("Remembering");
    send("session_end");
  };
  setState("Starting");
  showCall(true);
}

form.onsubmit = async (event) => {
  event.preventDefault();
  showProblem();
  byId("start").disabled = true;
  await call().catch((error) => showProblem(error.message));
  byId("start").disabled = false;
};

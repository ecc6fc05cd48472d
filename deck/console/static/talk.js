// Talk to PENNY: the browser's end of /ws/voice.

import { ROOT, _, byId, describe, element, problemOf, showProblem } from "./page.js";
import { listen } from "./microphone.js";

const COMPONENTS = {
  asr: (target) => _("Heard by %(target)s", { target }),
  llm: (target) => _("Answered by %(target)s", { target }),
  tts: (target) => _("Spoken by %(target)s", { target }),
};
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

// A line grows as its sentences come, so this is called after each change.
function showLatest() {
  const last = byId("problem").hidden ? byId("said").lastElementChild : byId("problem");
  last?.scrollIntoView({ block: "nearest" });
}

function say(className, ...parts) {
  return byId("said").appendChild(element("li", { className }, ...parts));
}

function tell(problem) {
  showProblem(...describe(problem));
  showLatest();
}

function showCall(isOn) {
  byId("terms").disabled = byId("start").hidden = isOn;
  byId("during").hidden = !isOn;
  // Not "Hang up", which a second Enter would press.
  byId(isOn ? "interrupt" : "start").focus();
}

// Where each part of a turn ran. Speech is a request for each sentence, so like ones show once.
function places(steps) {
  const links = new Map();
  for (const { component, trace_id: id, deployment_used: used } of steps) {
    if (!used) continue;
    const text = COMPONENTS[component](used.provider_used);
    const className = `tier ${used.tier_used.toLowerCase()}`;
    const href = `${ROOT}/console/traces/${id}`;
    links.set(text, element("a", { href, target: "_blank", className }, text));
  }
  return element("small", {}, ...links.values());
}

async function call() {
  let onSamples = () => {};
  const stopListening = await listen((samples) => onSamples(samples));
  try {
    onSamples = connect(stopListening);
  } catch {
    stopListening();
    throw new Error(_("The conversation could not be started. Reload the page, and try again."));
  }
}

// Gives the function that takes the microphone's samples.
function connect(stopListening) {
  const { lang, mode, sensitivity, headphones } = Object.fromEntries(new FormData(form));
  let outputRate, answer, isSilent;
  const speaker = new Speaker();
  const socket = new WebSocket(`${location.origin.replace("http", "ws")}${ROOT}/console/voice`);
  const send = (type, fields) => socket.send(JSON.stringify({ type, ...fields }));

  const handlers = {
    progress: () => setState(_("Getting a model ready")),
    session_started({ output_sample_rate: rate }) {
      outputRate = rate;
      setState(_("Listening"), "good");
    },
    speech_started() {
      showProblem();
      setState(_("Hearing you"), "good");
    },
    speech_ended: () => setState(_("Thinking")),
    transcript: ({ text }) => text && say("you", text),
    sentence({ text, duration_s: seconds }) {
      (answer ??= say("penny")).append(`${text} `);
      isSilent = !seconds;
      setState(_("Speaking"));
    },
    turn_ended({ status, text, steps }) {
      if (status === "interrupted") {
        speaker.hush();
        answer?.replaceChildren(`${text ?? ""}…`);
      }
      answer?.append(places(steps));
      answer = null;
      setState(_("Listening"), "good");
    },
    error(frame) {
      if (!outputRate) stopListening();
      const lead = answer && isSilent && _("The answer could not be spoken.");
      problemOf(frame).then(({ message, details }) => {
        tell({ message: lead ? `${lead} ${message}` : message, details });
      });
    },
    session_ended({ memory_id: id }) {
      const kept = element("a", { href: `${ROOT}/console/memories/${id}` }, _("Kept as a memory"));
      say("aside", id ? kept : _("Nothing was remembered"));
    },
  };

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
    showLatest();
  };
  socket.onclose = ({ wasClean }) => {
    if (!wasClean) {
      tell({ message: _("The connection was refused or lost. Too many conversations may be open, or a proxy may not pass WebSockets on.") });
    }
    stopListening();
    speaker.context.close();
    setState(_("Ended"), "");
    showCall(false);
  };
  byId("interrupt").onclick = () => outputRate && send("interrupt");
  byId("hang-up").onclick = () => {
    if (!outputRate) return socket.close();
    stopListening();
    speaker.hush();
    setState(_("Remembering"));
    send("session_end");
  };
  setState(_("Starting"));
  showCall(true);
  return (samples) => {
    if (!outputRate || socket.readyState !== WebSocket.OPEN) return;
    // From a loudspeaker, the answer could interrupt itself.
    socket.send(speaker.sources.size && !headphones ? samples.fill(0) : samples);
  };
}

form.onsubmit = async (event) => {
  event.preventDefault();
  showProblem();
  byId("start").disabled = true;
  await call().catch(tell);
  byId("start").disabled = false;
};

// Recording a note. Its sound goes to DECK as it is spoken, and DECK keeps what it has when the
// page is left. The page has a copy too, which it uploads if the connection broke.

import { clock } from "./clock.js";
import { refreshNow } from "./console.js";
import { SAMPLE_RATE, listen, wavFile } from "./microphone.js";
import { ROOT, _, byId, describe, element, showProblem, upload } from "./page.js";

// Captions start once their model is loaded, with about the last half minute.
const MOST_LATE_CHUNKS = 1000;
const MOST_UNSENT_BYTES = 2 ** 20;
const LEFT_RECORDING = "left while recording";

function connect(path) {
  return new WebSocket(`${location.origin.replace("http", "ws")}${ROOT}/console/${path}`);
}

// They are only shown. The note is transcribed again as a whole, so it needs none of them.
class Captions {
  socket = connect("captions");
  isStarted = false;

  constructor({ sensitivity, mode }, chunks) {
    const shown = byId("captions");
    shown.replaceChildren();
    byId("no-captions").hidden = true;
    this.socket.onopen = () => this.socket.send(JSON.stringify({
      type: "session_start",
      deployment: { mode },
      security: { data_sensitivity: sensitivity },
    }));
    this.socket.onmessage = ({ data }) => {
      const { type, text } = JSON.parse(data);
      if (type === "session_started") {
        this.isStarted = true;
        for (const samples of chunks.slice(-MOST_LATE_CHUNKS)) this.hear(samples);
      } else if (type === "caption" && text) {
        shown.append(`${text} `);
        shown.scrollTop = shown.scrollHeight;
      }
    };
    this.socket.onclose = () => { byId("no-captions").hidden = false; };
  }

  hear(samples) {
    const { readyState, bufferedAmount } = this.socket;
    if (this.isStarted && readyState === WebSocket.OPEN && bufferedAmount < MOST_UNSENT_BYTES) this.socket.send(samples);
  }

  close() {
    this.socket.onclose = this.socket.onmessage = null;
    this.socket.close();
  }
}

class Note {
  chunks = [];
  sent = 0;

  constructor(terms) {
    const now = new Date().toLocaleString("sv").slice(0, 16).replace(":", ".");
    this.name = _("Recording %(time)s", { time: now });
    this.terms = terms;
    this.socket = connect(`memories/note?${new URLSearchParams({ ...terms, name: `${this.name}.ogg` })}`);
    // True once DECK has said that it has kept the note.
    this.isKept = new Promise((resolve) => {
      this.socket.onmessage = ({ data }) => resolve(JSON.parse(data).type === "kept");
      this.socket.onclose = () => resolve(false);
    });
  }

  get isConnected() {
    return this.socket.readyState === WebSocket.OPEN;
  }

  hear(samples) {
    this.chunks.push(samples);
    while (this.isConnected && this.sent < this.chunks.length) this.socket.send(this.chunks[this.sent++]);
  }

  async keep() {
    if (this.isConnected) this.socket.send("keep");
    else this.socket.close();
    if (await this.isKept) return;
    const headers = { "X-File-Name": encodeURIComponent(`${this.name}.wav`) };
    await upload(`${ROOT}/console/memories/files?${new URLSearchParams(this.terms)}`, this.file(), { headers });
  }

  discard() {
    if (this.isConnected) this.socket.send("discard");
    this.socket.close();
  }

  file() {
    return wavFile(this.chunks, `${this.name}.wav`);
  }
}

function showRecorder(isOn) {
  byId("recorder").hidden = !isOn;
  byId("record").disabled = isOn;
  byId(isOn ? "keep" : "record").focus();
}

async function record(terms) {
  let note, captions;
  const stopListening = await listen((samples) => {
    note.hear(samples);
    captions.hear(samples);
    byId("recorded").textContent = clock(note.chunks.length * samples.length / SAMPLE_RATE);
    byId("level").value = Math.sqrt(Math.max(...samples) / 2 ** 15);
  });
  note = new Note(terms);
  captions = new Captions(terms, note.chunks);

  const events = new AbortController();
  const stop = () => {
    stopListening();
    captions.close();
  };
  const end = () => {
    stop();
    events.abort();
    showProblem();
    showRecorder(false);
    refreshNow();
  };
  const keep = async () => {
    stop();
    byId("keep").onclick = null;
    await note.keep().then(end, (problem) => {
      const copy = element("a", { href: URL.createObjectURL(note.file()), download: note.file().name }, _("Download the recording"));
      showProblem(...describe(problem), " ", copy);
      byId("keep").onclick = keep;
    });
  };
  byId("keep").onclick = keep;
  byId("discard").onclick = () => {
    if (!confirm(_("Discard this recording?"))) return;
    note.discard();
    end();
  };
  // DECK ends a note itself when it reaches the longest that a recording may be.
  note.isKept.then((isKept) => isKept && end());
  addEventListener("beforeunload", (event) => note.isConnected || event.preventDefault(), events);
  addEventListener("pagehide", () => {
    sessionStorage.setItem(LEFT_RECORDING, "yes");
    note.socket.close();
    end();
  }, events);
  showRecorder(true);
}

// `terms` gives the fields that the note is added with.
export function offerRecording(terms) {
  byId("record").onclick = async () => {
    // A second click, while the browser asks for permission, would open a second microphone.
    byId("record").disabled = true;
    showProblem();
    await record(terms()).catch((error) => {
      showProblem(error.message);
      showRecorder(false);
    });
  };
  addEventListener("pageshow", () => {
    if (!sessionStorage.getItem(LEFT_RECORDING)) return;
    sessionStorage.removeItem(LEFT_RECORDING);
    byId("left-recording").hidden = false;
    // After a reload, this page may have been made before DECK had kept the note.
    setTimeout(refreshNow, 1000);
  });
}

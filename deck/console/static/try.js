// Try it: choosing or recording the input, sending it, and following the work.

import { ROOT, byId, element, showProblem } from "./page.js";
import { SAMPLE_RATE, listen, wavFile } from "./microphone.js";

const HEADERS = {
  Accept: "application/json",
  "X-CSRF-Token": document.querySelector("meta[name=csrf-token]").content,
};
const form = byId("job");
const prompt = byId("chosen").textContent;
let files = [];
let endRecording = null;
let cancelling = null;

function showModule() {
  const { value, dataset } = form.module.selectedOptions[0];
  for (const part of form.querySelectorAll("[data-module]")) {
    part.hidden = part.disabled = part.dataset.module !== value;
  }
  form.text.disabled = files.length > 0 || !/text|structured/.test(dataset.takes);
  byId("writing").hidden = form.text.disabled;
  byId("record").hidden = !endRecording && (files.length > 0 || !dataset.takes.includes("audio"));
}

function choose(chosen) {
  files = [...chosen];
  const names = files.length > 1 ? `${files.length} files, as a batch` : files[0]?.name;
  byId("chosen").textContent = names ?? prompt;
  byId("drop").classList.toggle("filled", files.length > 0);
  byId("clear").hidden = !files.length;
  showModule();
}

async function record() {
  const chunks = [];
  const button = byId("record");
  const label = button.textContent;
  const stop = await listen((samples) => {
    const seconds = Math.floor(chunks.push(samples) * samples.length / SAMPLE_RATE);
    button.textContent = `Stop recording · ${seconds} s`;
  });
  byId("chosen").textContent = "Recording…";
  endRecording = () => {
    stop();
    endRecording = null;
    button.textContent = label;
    choose([wavFile(chunks, "note.wav")]);
    byId("run").focus();
  };
}

function report(doing, share) {
  if (byId("doing").textContent !== doing) byId("doing").textContent = doing;
  if (Number.isFinite(share)) byId("progress").value = share;
  else byId("progress").removeAttribute("value");
}

// Unlike fetch, XMLHttpRequest tells how much it has sent.
function upload(file, signal) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    const doing = `Uploading ${file.name}`;
    report(doing, 0);
    request.open("POST", `${ROOT}/console/uploads`);
    request.responseType = "json";
    for (const [name, value] of Object.entries(HEADERS)) request.setRequestHeader(name, value);
    request.upload.onprogress = ({ loaded, total }) => report(doing, loaded / total);
    request.onloadend = () => {
      if (request.status === 201) resolve({ ref: request.response.ref, name: file.name });
      else reject(new Error(request.response?.error ?? `${file.name} could not be uploaded.`));
    };
    signal.onabort = () => request.abort();
    request.send(file);
  });
}

// Follows lines of progress, and gives the last line.
async function outcomeOf(reply) {
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  let text = "";
  for (let read; !(read = await reader.read()).done;) {
    const lines = (text + read.value).split("\n");
    text = lines.pop();
    for (const line of lines.map((each) => JSON.parse(each))) {
      if (!("progress" in line)) return line;
      const { note, done_s: done, total_s: total } = line.progress ?? {};
      report(note || "Working", done && total ? done / total : undefined);
    }
  }
  if (!text.startsWith("{")) throw new Error("The connection to DECK was lost. Run it again.");
  return JSON.parse(text);
}

async function run(signal) {
  const body = new URLSearchParams(new FormData(form));
  const uploads = [];
  for (const file of files) uploads.push(await upload(file, signal));
  body.set("uploads", JSON.stringify(uploads));
  report("Working");
  const reply = await fetch(form.action, { method: "POST", headers: HEADERS, body, signal });
  const { html, open, error, trace } = await outcomeOf(reply);
  if (open) location.assign(open);
  else if (html) {
    byId("result").innerHTML = html;
    byId("result").focus({ preventScroll: true });
    byId("result").scrollIntoView();
  } else {
    const link = trace ? [" · ", element("a", { href: trace }, "See its trace")] : [];
    showProblem(error ?? "DECK met an internal fault; its log has the place.", ...link);
  }
}

form.onsubmit = async (event) => {
  event.preventDefault();
  endRecording?.();
  cancelling = new AbortController();
  showProblem();
  byId("result").replaceChildren();
  byId("run").disabled = true;
  byId("working").hidden = false;
  byId("cancel").focus();
  await run(cancelling.signal).catch((error) => {
    showProblem(cancelling.signal.aborted ? "Cancelled." : error.message);
  });
  byId("working").hidden = true;
  byId("run").disabled = false;
  if (!byId("problem").hidden) byId("run").focus();
};
form.module.onchange = showModule;
byId("cancel").onclick = () => cancelling.abort();
byId("choose").onclick = () => byId("files").click();
byId("clear").onclick = () => {
  choose([]);
  byId("choose").focus();
};
byId("files").onchange = ({ target }) => {
  choose(target.files);
  target.value = "";
};
byId("record").onclick = async ({ target }) => {
  if (endRecording) return endRecording();
  // A second click, while the browser asks for permission, would open a second microphone.
  target.disabled = true;
  await record().catch((error) => showProblem(error.message));
  target.disabled = false;
  target.focus();
};

// Anywhere on the page, since a near miss would make the browser open the file.
for (const kind of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(kind, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    byId("drop").classList.toggle("over", kind === "dragover");
    if (kind === "drop") choose(event.dataTransfer.files);
  });
}
showModule();

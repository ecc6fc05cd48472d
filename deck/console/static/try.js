// Try it: choosing or recording the input, sending it, and following the work.

import { localiseTimes } from "./console.js";
import { once } from "./forms.js";
import { SAMPLE_RATE, listen, wavFile } from "./microphone.js";
import { Problem, ROOT, _, byId, describe, element, send, showProblem, upload } from "./page.js";

const form = byId("job");
const hint = byId("hint").textContent;
let files = [];
// So that correcting an option does not send the files again.
const uploaded = new Map();
let endRecording = null;
// Until it has a result, a spoken note is only in this page.
let spoken = null;
let cancelling = null;

// Back and a reload show what the address names.
function keepInAddress(changes) {
  const address = new URL(location);
  for (const [name, value] of Object.entries(changes)) {
    if (value) address.searchParams.set(name, value);
    else address.searchParams.delete(name);
  }
  history.replaceState(null, "", address);
}

function showModule() {
  const { value, dataset } = form.module.selectedOptions[0];
  for (const part of form.querySelectorAll("[data-module]")) {
    part.hidden = part.disabled = part.dataset.module !== value;
  }
  form.text.disabled = files.length > 0 || !/text|structured/.test(dataset.takes);
  byId("writing").hidden = form.text.disabled;
  byId("record").hidden = !endRecording && (files.length > 0 || !dataset.takes.includes("audio"));
}

function showFiles() {
  byId("chosen").replaceChildren(...files.map((file) => {
    const remove = element("button", { type: "button", className: "link" }, _("Remove"));
    remove.ariaLabel = _("Remove %(name)s", { name: file.name });
    remove.onclick = () => {
      files = files.filter((each) => each !== file);
      showFiles();
      byId("choose").focus();
    };
    return element("li", {}, element("span", {}, file.name), remove);
  }));
  const several = _("%(count)s files, as a batch", { count: files.length });
  byId("hint").textContent = files.length > 1 ? several : hint;
  byId("drop").classList.toggle("filled", files.length > 0);
  showModule();
}

// Adds to the earlier choice. The same file twice is once.
function choose(chosen) {
  const identity = ({ name, size, lastModified }) => `${size} ${lastModified} ${name}`;
  const known = new Set(files.map(identity));
  files.push(...[...chosen].filter((file) => !known.has(identity(file))));
  showFiles();
}

async function record() {
  const chunks = [];
  const button = byId("record");
  const label = button.textContent;
  const stop = await listen((samples) => {
    const seconds = Math.floor(chunks.push(samples) * samples.length / SAMPLE_RATE);
    button.textContent = _("Stop recording · %(seconds)s s", { seconds });
  });
  byId("hint").textContent = _("Recording…");
  endRecording = () => {
    stop();
    endRecording = null;
    button.textContent = label;
    spoken = wavFile(chunks, "note.wav");
    choose([spoken]);
    byId("run").focus();
  };
}

function report(doing, share) {
  if (byId("doing").textContent !== doing) byId("doing").textContent = doing;
  if (Number.isFinite(share)) byId("progress").value = share;
  else byId("progress").removeAttribute("value");
}

async function store(file, signal) {
  if (!uploaded.has(file)) {
    const doing = _("Uploading %(name)s", { name: file.name });
    report(doing, 0);
    const onProgress = (share) => report(doing, share);
    uploaded.set(file, await upload(`${ROOT}/console/uploads`, file, { onProgress, signal }));
  }
  return { ref: uploaded.get(file).ref, name: file.name };
}

// Follows lines of progress, and gives the last line.
async function outcomeOf(reply) {
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  let text = "";
  for (let read; !(read = await reader.read().catch(() => ({ done: true }))).done;) {
    const lines = (text + read.value).split("\n");
    text = lines.pop();
    for (const line of lines.map((each) => JSON.parse(each))) {
      if (!("progress" in line)) return line;
      const { note, done_s: done, total_s: total } = line.progress ?? {};
      report(note ? _("Getting a model ready") : _("Working"), done && total ? done / total : undefined);
    }
  }
  if (!text.endsWith("}")) throw new Error(_("The connection to DECK was lost. Run it again."));
  return JSON.parse(text);
}

async function run(signal) {
  const body = new URLSearchParams(new FormData(form));
  const uploads = [];
  for (const file of files) uploads.push(await store(file, signal));
  body.set("uploads", JSON.stringify(uploads));
  report(_("Working"));
  const reply = await send(form.action, body, { signal });
  uploaded.clear();
  byId("result").replaceChildren();
  keepInAddress({ module: body.get("module"), result: null });
  const outcome = await outcomeOf(reply);
  if (outcome.open || outcome.html) spoken = null;
  if (outcome.open) {
    location.assign(outcome.open);
    return true;
  }
  if (outcome.html) {
    byId("result").innerHTML = outcome.html;
    localiseTimes(byId("result"));
    keepInAddress({ result: outcome.id });
    byId("result").focus({ preventScroll: true });
    byId("result").scrollIntoView();
  } else {
    const [message, ...details] = describe(new Problem(outcome));
    showProblem(message, " ", element("a", { href: outcome.trace }, _("See its trace")), ...details);
    byId("problem").scrollIntoView({ block: "nearest" });
  }
  return false;
}

// The keyboard stays on Run. On Cancel, a second Enter would cancel the job.
form.onsubmit = (event) => {
  event.preventDefault();
  once(form, async () => {
    endRecording?.();
    cancelling = new AbortController();
    showProblem();
    byId("working").hidden = false;
    byId("working").scrollIntoView({ block: "nearest" });
    try {
      return await run(cancelling.signal);
    } catch (problem) {
      if (!cancelling.signal.aborted) throw problem;
      showProblem(_("It was cancelled."));
      byId("run").focus();
      return false;
    } finally {
      byId("working").hidden = true;
    }
  });
};
form.module.onchange = () => {
  showModule();
  keepInAddress({ module: form.module.value });
};
byId("cancel").onclick = () => cancelling.abort();
byId("choose").onclick = () => byId("files").click();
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
addEventListener("beforeunload", (event) => (endRecording || files.includes(spoken)) && event.preventDefault());
showModule();
// Going back, the browser restores the chosen module with no event.
addEventListener("pageshow", () => setTimeout(showModule));

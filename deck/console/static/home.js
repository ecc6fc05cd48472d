// The page of memories: adding files and notes, and fetching the answer to a question.

import { refreshNow } from "./console.js";
import { ROOT, _, byId, describe, element, send, upload } from "./page.js";
import { offerRecording } from "./recorder.js";

const adding = byId("adding");
let queue = Promise.resolve();
let unsent = 0;

// What every file and note is added with.
const terms = () => Object.fromEntries([...new FormData(adding)].filter(([, value]) => value));

function report(name, ...parts) {
  return byId("outcomes").appendChild(element("li", {}, element("b", {}, name), element("div", {}, ...parts)));
}

function showProgress(name, share) {
  byId("sending").hidden = !unsent;
  byId("sending-name").textContent = unsent > 1 ? _("%(name)s, and %(count)s more", { name, count: unsent - 1 }) : name;
  byId("sent").value = share;
}

async function sendFile(file, given, signal) {
  const query = new URLSearchParams({ ...given, modified_at: new Date(file.lastModified).toISOString() });
  const onProgress = (share) => showProgress(file.name, share);
  // In a header, the name stays out of a proxy's log.
  const headers = { "X-File-Name": encodeURIComponent(file.name) };
  onProgress(0);
  const added = await upload(`${ROOT}/console/memories/files?${query}`, file, { onProgress, signal, headers });
  // A search, or a filtered list, may not show it.
  if (!added.is_new || !byId("found").matches("[data-newest]")) {
    report(file.name, element("a", { href: added.open }, added.is_new ? _("Added") : _("Already in your memories")));
  }
  refreshNow();
}

let cancelling = new AbortController();

// Files that are chosen meanwhile wait behind these.
function add(files) {
  const [given, { signal }] = [terms(), cancelling];
  for (const file of files) {
    unsent += 1;
    queue = queue.then(async () => {
      const failed = (problem) => signal.aborted || report(file.name, ...describe(problem)).classList.add("bad");
      if (!signal.aborted) await sendFile(file, given, signal).catch(failed);
      unsent -= 1;
      showProgress(file.name, 1);
    });
  }
}

async function* filesIn(entry) {
  if (entry.isFile) return yield await new Promise((resolve, reject) => entry.file(resolve, reject));
  const reader = entry.createReader();
  for (let some; (some = await new Promise((resolve, reject) => reader.readEntries(resolve, reject))).length;) {
    for (const each of some) if (!each.name.startsWith(".")) yield* filesIn(each);
  }
}

async function addDropped(item) {
  const entry = item.webkitGetAsEntry();
  if (!entry?.isDirectory) return add([item.getAsFile()]);
  for await (const file of filesIn(entry)) add([file]);
}

function offerFiles() {
  byId("choose").onclick = () => byId("files").click();
  byId("files").onchange = ({ target }) => {
    add(target.files);
    target.value = "";
  };
  byId("cancel").onclick = () => {
    cancelling.abort();
    cancelling = new AbortController();
    byId("choose").focus();
  };
  // Anywhere on the page, since a near miss would make the browser open the file.
  for (const kind of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(kind, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dragging", kind === "dragover");
      if (kind === "drop") [...event.dataTransfer.items].filter((item) => item.kind === "file").forEach(addDropped);
    });
  }
  addEventListener("beforeunload", (event) => unsent && event.preventDefault());
}

// A stricter choice must not lapse unseen when the page is next loaded. Files and notes share it.
function keepTerms() {
  const lists = document.querySelectorAll("#adding select, #writing select");
  const show = () => {
    for (const list of lists) list.value = localStorage.getItem(list.name) ?? list.value;
    const [sensitivity, mode] = [...lists].map((list) => list.selectedOptions[0].text);
    byId("terms").textContent = _("Sensitivity: %(sensitivity)s · Runs on: %(mode)s", { sensitivity, mode });
  };
  for (const list of lists) {
    list.onchange = () => {
      localStorage.setItem(list.name, list.value);
      show();
    };
  }
  // Going back, the page may return with its forms reset.
  addEventListener("pageshow", () => setTimeout(show));
  show();
}

function keepDraft() {
  const form = byId("writing");
  const key = `draft ${ROOT} ${form.elements.user?.value ?? ""}`;
  const label = byId("write").textContent;
  form.content.value = sessionStorage.getItem(key) ?? "";
  form.content.oninput = () => {
    sessionStorage.setItem(key, form.content.value);
    byId("write").textContent = form.content.value.trim() ? _("Go on writing") : label;
  };
  form.content.oninput();
  form.onreset = () => sessionStorage.removeItem(key);
}

// The history keeps the answer, so that Back and reloading do not pay for it again. It is asked
// anew if the model failed, or once any of the memories that were found has changed or gone.
async function showAnswer(part) {
  const { basis } = part.dataset;
  const ask = async () => (await send(`${ROOT}/console/memories/answer${location.search}`)).json();
  const answer = history.state?.basis === basis ? history.state : await ask();
  if (answer.model) history.replaceState({ ...answer, basis }, "");
  part.innerHTML = answer.html;
}

if (adding.matches(":has(#files)")) {
  offerFiles();
  offerRecording(terms);
}
keepTerms();
keepDraft();
if (byId("answer")) {
  showAnswer(byId("answer")).catch((problem) => {
    byId("answer").replaceChildren(element("div", { className: "notice bad" }, ...describe(problem)));
  });
}

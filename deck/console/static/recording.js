// A recording's page: the player, the text that follows it, and correcting a line while it plays.

import { clock } from "./clock.js";
import { clearMistakes } from "./forms.js";
import { byId, send } from "./page.js";
import "./editing.js";

const SKIP_S = 5;
// A browser rounds the time that it is sent to, which can leave it just short of a line or a word.
const ROUNDING_S = 0.002;
const audio = byId("audio");
const seeker = byId("seeker");
const editor = byId("line-editor");
const lines = byId("lines").getElementsByClassName("line");
// For each line, its words as [start in the text, end in the text, second].
let words = [];
let current = null;
let word = null;
let isFollowing = true;
let editedStart = null;
let chosenSpeaker = null;

function lineAt(seconds) {
  let [low, high] = [0, lines.length];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (lines[middle].dataset.start <= seconds) low = middle;
    else high = middle;
  }
  return lines[low];
}

const numberOf = (line) => line.id.replace("line-", "");
const wordsOf = (line) => words[numberOf(line)] ?? [];

// Without them, the page still follows each line.
async function fetchWords() {
  words = [];
  words = await send(byId("lines").dataset.words, undefined, { method: "GET" }).then((reply) => reply.json(), () => []);
  showPlace(null);
}

function markWord() {
  const [from, to] = wordsOf(current).findLast(([, , start]) => start <= audio.currentTime + ROUNDING_S) ?? [0, 0];
  const text = current.querySelector("p").firstChild;
  if (word?.startContainer === text && word.endOffset === to) return;
  word = new StaticRange({ startContainer: text, startOffset: from, endContainer: text, endOffset: to });
  CSS.highlights?.set("heard", new Highlight(word));
}

function follow(isOn) {
  isFollowing = isOn;
  byId("follow").hidden = isOn;
}

function showPlace(behavior = "smooth") {
  seeker.value = audio.currentTime;
  seeker.ariaValueText = byId("elapsed").textContent = clock(audio.currentTime);
  const line = lineAt(audio.currentTime + ROUNDING_S);
  if (!line) return;
  if (line !== current) {
    current?.removeAttribute("aria-current");
    (current = line).setAttribute("aria-current", "true");
    if (behavior && isFollowing && editor.hidden) bringIntoView(behavior);
  }
  markWord();
}

function bringIntoView(behavior) {
  const { top, bottom } = current.getBoundingClientRect();
  if (top > byId("player").offsetHeight && bottom < 0.85 * innerHeight) return;
  const isNear = Math.abs(top) < 2 * innerHeight && !matchMedia("(prefers-reduced-motion)").matches;
  current.scrollIntoView({ block: "center", behavior: isNear ? behavior : "instant" });
}

// The address has the moment, so that a copied link returns to it.
function keepPlace() {
  const address = new URL(location);
  address.searchParams.set("t", Math.ceil(100 * audio.currentTime) / 100);
  history.replaceState(null, "", address);
}

const play = () => audio.play().catch(() => {});
const toggle = () => (audio.paused ? play() : audio.pause());

function seek(seconds) {
  audio.currentTime = Math.max(0, seconds);
  follow(true);
  showPlace("instant");
}

// Time updates come four times a second, which is fewer than words do.
function whilePlaying() {
  if (audio.paused) return;
  showPlace();
  setTimeout(whilePlaying, 60);
}

function showState() {
  const button = byId("play");
  button.classList.toggle("playing", !audio.paused);
  button.ariaLabel = button.dataset[audio.paused ? "play" : "pause"];
}

function edit(line) {
  if (!editor.hidden && editor.text.value !== editor.text.defaultValue) return editor.text.focus();
  editor.reset();
  editor.index.value = numberOf(line);
  editedStart = line.dataset.start;
  editor.text.defaultValue = line.querySelector("p").textContent;
  chosenSpeaker = null;
  showSpeaker();
  clearMistakes(editor);
  line.after(editor);
  editor.hidden = false;
  showEditor();
}

// A list that has been renewed would give the line to its first speaker.
function showSpeaker() {
  const isOffered = [...editor.speaker.options].some(({ value }) => value === chosenSpeaker);
  editor.speaker.value = isOffered ? chosenSpeaker : lines[editor.index.value]?.dataset.speaker;
}

function showEditor() {
  editor.text.focus({ preventScroll: true });
  editor.scrollIntoView({ block: "nearest" });
}

// Removing a line gives the later ones new numbers. If the editor's own is gone, it names no line.
function replaceEditor() {
  const line = lineAt(Number(editedStart));
  editor.index.value = line?.dataset.start === editedStart ? numberOf(line) : lines.length;
  (line ?? byId("lines").lastElementChild).after(editor);
  if (!editor.hidden) showEditor();
}

function closeEditor() {
  editor.hidden = true;
  editor.previousElementSibling.querySelector(".correct")?.focus({ preventScroll: true });
}

function clickedTime(line, { clientX, clientY }) {
  const offset = document.caretPositionFromPoint?.(clientX, clientY)?.offset ?? 0;
  return wordsOf(line).findLast(([from]) => from <= offset)?.[2] ?? line.dataset.start;
}

byId("lines").onclick = (event) => {
  const line = event.target.closest(".line");
  if (!line) return;
  if (event.target.closest(".correct")) return edit(line);
  if (event.target.closest(".at")) seek(line.dataset.start);
  else if (event.target.closest("p") && getSelection().isCollapsed) seek(clickedTime(line, event));
  else return;
  play();
};
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-seek]");
  if (!link) return;
  event.preventDefault();
  seek(link.dataset.seek);
  play();
});

editor.onkeydown = (event) => {
  if (event.key === "Escape") closeEditor();
  if (event.key === "Enter" && event.target === editor.text && !event.isComposing) {
    event.preventDefault();
    editor.requestSubmit();
  }
};
editor.onchange = ({ target }) => {
  if (target === editor.speaker) chosenSpeaker = target.value;
};
editor.addEventListener("saved", closeEditor);
byId("lines").addEventListener("replaced", replaceEditor);
byId("leave-line").onclick = closeEditor;
byId("hear-line").onclick = () => {
  audio.currentTime = editor.previousElementSibling.dataset.start;
  play();
};
document.addEventListener("refreshed", showSpeaker);
document.addEventListener("refreshed", fetchWords);

byId("play").onclick = toggle;
byId("rewind").onclick = () => seek(audio.currentTime - SKIP_S);
byId("advance").onclick = () => seek(audio.currentTime + SKIP_S);
byId("speed").onchange = ({ target }) => { audio.playbackRate = target.value; };
byId("follow").onclick = () => {
  follow(true);
  bringIntoView("smooth");
};
seeker.oninput = () => seek(seeker.value);
document.addEventListener("keydown", (event) => {
  const skip = { ArrowLeft: -SKIP_S, ArrowRight: SKIP_S }[event.key];
  const isTyping = event.target !== seeker && event.target.matches("input, textarea, select");
  if (isTyping || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
  if (skip) seek(audio.currentTime + skip);
  else if (event.key === " " && !event.target.matches("button, summary")) toggle();
  else return;
  event.preventDefault();
});

// Someone who scrolls away, or moves through the lines by keyboard, wants to read there.
for (const kind of ["wheel", "touchmove", "keyup"]) {
  addEventListener(kind, ({ key }) => {
    const isMoving = !key || /^(Tab|Page|Home|End|ArrowUp|ArrowDown)/.test(key);
    if (isMoving && !audio.paused) follow(false);
  }, { passive: true });
}

audio.onplay = () => {
  showState();
  whilePlaying();
};
audio.onpause = () => {
  showState();
  keepPlace();
};
audio.onseeked = () => seeker.matches(":active") || keepPlace();
seeker.onchange = keepPlace;
// For Back and reloading. A new address every second would flood the browser's history.
setInterval(() => audio.paused || history.replaceState({ t: audio.currentTime }, ""), 1000);
audio.onerror = () => { byId("unplayable").hidden = false; };
if (audio.error) audio.onerror();

const opensAt = history.state?.t ?? Number(audio.dataset.start);
audio.currentTime = opensAt;
audio.playbackRate = byId("speed").value;
showPlace(opensAt ? "instant" : null);
if (opensAt) byId("play").focus({ preventScroll: true });
// The sound comes first.
if (audio.readyState) fetchWords();
else audio.onloadedmetadata = fetchWords;

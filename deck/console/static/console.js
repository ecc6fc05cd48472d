// What every page does: local times, live parts, presence, and playing a transcript.

import { ROOT, byId, csrfToken } from "./page.js";
import "./forms.js";
import "./place.js";

const PRESENCE_MS = 60_000;
const SELECTION_WAIT_S = 2;
const LOCALE = document.documentElement.lang;
const LOCAL = new Intl.DateTimeFormat(LOCALE, {
  month: "short", day: "numeric", hour: "numeric", minute: "2-digit",
});

export function localiseTimes(root) {
  for (const time of root.querySelectorAll("time[datetime*=T]")) {
    const moment = new Date(time.dateTime);
    const isThisYear = moment.getFullYear() === new Date().getFullYear();
    time.title = moment.toLocaleString(LOCALE);
    time.textContent = isThisYear
      ? LOCAL.format(moment)
      : moment.toLocaleString(LOCALE, { dateStyle: "medium", timeStyle: "short" });
  }
}

// Swaps the content, keeping the keyboard's place and what was unfolded.
function update(part, fresh) {
  const all = (root, selector) => [...root.querySelectorAll(selector)];
  const folds = all(part, "details");
  all(fresh, "details").forEach((fold, place) => { fold.open = folds[place]?.open; });
  if (part.innerHTML === fresh.innerHTML) return;
  const controls = "a, button, summary";
  const focused = all(part, controls).find((control) => control === document.activeElement);
  part.replaceChildren(...fresh.childNodes);
  if (focused) {
    const same = (control) => control.outerHTML === focused.outerHTML
      && control.form?.action === focused.form?.action;
    all(part, controls).find(same)?.focus({ preventScroll: true });
  }
}

async function refresh(reply) {
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  // Once DECK has stopped, someone else may answer at its address.
  if (csrfToken(page) !== csrfToken(document)) throw new Error("Not this session's page");
  localiseTimes(page);
  // Read first, since updating takes the live parts' content out of `page`.
  const next = page.querySelector("[data-refresh]")?.dataset.refresh;
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (fresh) update(part, fresh);
    else location.reload();
  }
  return next;
}

let seconds = document.querySelector("[data-refresh]")?.dataset.refresh;
let timer;
let latestAsk = 0;

async function ask(isForPage) {
  const mine = ++latestAsk;
  const path = isForPage ? location.href : `${ROOT}/console/presence`;
  const reply = await fetch(path, { redirect: "manual" }).catch(() => null);
  let isThere = Boolean(reply?.ok);
  if (mine !== latestAsk) return;
  if (isThere && isForPage && getSelection().isCollapsed) {
    await refresh(reply).then((next) => { seconds = next; }, () => { isThere = false; });
  } else if (isThere && isForPage) seconds ??= SELECTION_WAIT_S;
  byId("absent").hidden = isThere;
  stayInTouch();
}

// Renews the parts marked data-live, and goes on doing so while the page has data-refresh.
export const refreshNow = () => ask(true);

// Only a page in view asks, so a forgotten tab lets a background daemon leave.
function stayInTouch() {
  clearTimeout(timer);
  const next = () => (document.hidden ? stayInTouch() : ask(Boolean(seconds)));
  timer = setTimeout(next, seconds ? seconds * 1000 : PRESENCE_MS);
}

// A page marked data-by-zone was filtered by days, which the server must count in this zone.
function tellZone() {
  const cookie = `zone=${LOCAL.resolvedOptions().timeZone}`;
  const isKnown = () => document.cookie.split("; ").includes(cookie);
  if (isKnown()) return;
  document.cookie = `${cookie}; path=${ROOT}/; max-age=604800; samesite=lax`;
  if (isKnown() && document.querySelector("[data-by-zone]")) location.reload();
}

// The root changes when DECK restarts. This leads a bookmark with an older one to the latest.
function followRoot() {
  const latest = localStorage.getItem("root");
  if (csrfToken(document)) localStorage.setItem("root", ROOT);
  else if (ROOT && latest !== ROOT && /^\/u\/\w+$/.test(latest) && !document.querySelector("form .bad")) {
    const then = new URLSearchParams(location.search).get("then") ?? "/";
    if (location.pathname.endsWith("/sign-in") && then.startsWith("/")) location.replace(latest + then);
  }
}

document.addEventListener("click", ({ target }) => {
  const line = target.closest(".result .transcript button")?.parentElement;
  if (!line) return;
  const audio = line.closest(".result").querySelector("audio");
  audio.currentTime = line.dataset.start;
  audio.play().catch(() => {});
});

// A player's events do not bubble, so these two listen on the way down.
document.addEventListener("timeupdate", ({ target: audio }) => {
  for (const line of audio.closest(".result")?.querySelectorAll("[data-start]") ?? []) {
    const isHeard = line.dataset.start <= audio.currentTime && audio.currentTime < line.dataset.end;
    if (isHeard) line.setAttribute("aria-current", "true");
    else line.removeAttribute("aria-current");
  }
}, true);

function sayUnplayable(audio) {
  audio.hidden = true;
  audio.nextElementSibling.hidden = false;
}

document.addEventListener("error", ({ target }) => {
  if (target.matches(".result audio")) sayUnplayable(target);
}, true);

for (const audio of document.querySelectorAll(".result audio")) if (audio.error) sayUnplayable(audio);
localiseTimes(document);
if (csrfToken(document)) {
  stayInTouch();
  tellZone();
}
followRoot();

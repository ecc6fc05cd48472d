// What every page does: local times, live parts, presence, and playing a transcript.

const PRESENCE_MS = 60_000;
const LOCAL = new Intl.DateTimeFormat(undefined, {
  month: "short", day: "numeric", hour: "2-digit", minute: "2-digit",
});

export const ROOT = document.documentElement.dataset.root;
export const byId = (id) => document.getElementById(id);
const csrfToken = (page) => page.querySelector("meta[name=csrf-token]")?.content;

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function showProblem(...parts) {
  byId("problem").replaceChildren(...parts);
  byId("problem").hidden = !parts.length;
}

function localiseTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    const isThisYear = moment.getFullYear() === new Date().getFullYear();
    time.title = moment.toLocaleString();
    time.textContent = isThisYear
      ? LOCAL.format(moment)
      : moment.toLocaleDateString(undefined, { dateStyle: "medium" });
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
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (fresh) update(part, fresh);
    else location.reload();
  }
  return page.querySelector("[data-refresh]")?.dataset.refresh;
}

// Only a page in view asks, so a forgotten tab lets a background daemon leave.
async function stayInTouch() {
  let seconds = document.querySelector("[data-refresh]")?.dataset.refresh;
  for (;;) {
    await new Promise((wake) => setTimeout(wake, seconds ? seconds * 1000 : PRESENCE_MS));
    if (document.hidden) continue;
    const path = seconds ? location.href : `${ROOT}/console/presence`;
    const reply = await fetch(path, { redirect: "manual" }).catch(() => null);
    let isThere = Boolean(reply?.ok);
    if (isThere && seconds && getSelection().isCollapsed) {
      await refresh(reply).then((next) => { seconds = next; }, () => { isThere = false; });
    }
    byId("absent").hidden = isThere;
  }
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
  const line = target.closest(".transcript button")?.parentElement;
  if (!line) return;
  const audio = line.closest(".result").querySelector("audio");
  audio.currentTime = line.dataset.start;
  audio.play().catch(() => {});
});

// A player's events do not bubble, so these two listen on the way down.
document.addEventListener("timeupdate", ({ target: audio }) => {
  for (const line of audio.closest(".result").querySelectorAll("[data-start]")) {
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
  if (target.matches("audio")) sayUnplayable(target);
}, true);

for (const audio of document.querySelectorAll("audio")) if (audio.error) sayUnplayable(audio);
localiseTimes(document);
if (document.body.matches(".signed-in")) stayInTouch();
followRoot();

// Corrections are saved without leaving the page, so that a recording plays on.

import { localiseTimes } from "./console.js";
import { once } from "./forms.js";
import { _, byId, send } from "./page.js";

const NOTICE_MS = 2500;
const TYPED = "input:not([type=hidden]), textarea";
const heading = byId("heading");
let saving = Promise.resolve();

const isTypedIn = (part) => [...part.querySelectorAll(TYPED)].some((each) => each.value !== each.defaultValue);

function close(fold) {
  fold.open = false;
  fold.querySelector("summary").focus({ preventScroll: true });
}

// A list names its items in data-list. One that has gained or lost some is renewed whole.
function renewLists(page) {
  for (const list of document.querySelectorAll("[data-list]")) {
    const fresh = page.getElementById(list.id)?.cloneNode(true);
    const count = (root) => root.querySelectorAll(list.dataset.list).length;
    if (!fresh || count(fresh) === count(list)) continue;
    list.replaceChildren(...fresh.childNodes);
    list.dispatchEvent(new Event("replaced"));
  }
}

// A form sends all its controls, so one that was left alone would undo a change from elsewhere.
function renewUntouched(form, fresh) {
  for (const control of form.querySelectorAll(`${TYPED}, select`)) {
    const isUntouched = control.selectedOptions?.[0].defaultSelected ?? control.value === control.defaultValue;
    const newer = fresh.elements[control.name];
    if (!isUntouched || !newer || control.isEqualNode(newer)) continue;
    const isFocused = control === document.activeElement;
    control.replaceWith(newer);
    if (isFocused) newer.focus();
  }
}

// Renews each part marked data-part. A form that is `kept`, or has been typed in, keeps its changes.
// False if the page now has other parts.
async function renew(kept) {
  const reply = await send(location.href, undefined, { method: "GET" });
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  renewLists(page);
  const parts = document.querySelectorAll("[data-part]");
  const fresh = [...parts].map((part) => page.getElementById(part.id));
  if (fresh.includes(null) || page.querySelectorAll("[data-part]").length !== parts.length) return false;
  localiseTimes(page);
  parts.forEach((part, place) => {
    if (part === kept || isTypedIn(part)) renewUntouched(part, fresh[place]);
    else if (!part.isEqualNode(fresh[place])) part.replaceWith(fresh[place]);
  });
  heading.dataset.version = page.getElementById("heading").dataset.version;
  document.title = page.title;
  document.dispatchEvent(new Event("refreshed"));
  return true;
}

async function save(form) {
  const body = new URLSearchParams(new FormData(form));
  body.set("version", heading.dataset.version);
  await send(form.getAttribute("action"), body).catch(async (problem) => {
    if (problem.field !== "version" || !await renew(form)) throw problem;
    throw new Error(_("This memory was changed somewhere else, and the page now shows that. Save again to apply your change too."));
  });
  form.closest("[popover]")?.hidePopover();
  if (form.closest(".editable")) close(form.closest(".editable"));
  // It no longer counts as typed in.
  for (const control of form.querySelectorAll(TYPED)) control.defaultValue = control.value;
  if (!await renew()) return location.reload();
  form.dispatchEvent(new Event("saved"));
  byId("saved").textContent = _("Saved.");
  setTimeout(() => byId("saved").replaceChildren(), NOTICE_MS);
}

// This listens on the way down, ahead of forms.js, which would load the page again.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.matches("[data-edit]")) return;
  event.preventDefault();
  // One at a time, since each needs the version that the last one made.
  once(form, () => (saving = saving.catch(() => {}).then(() => save(form))));
}, true);

// The list takes this page's place in the history, where Back would otherwise find nothing.
byId("forget").onsubmit = (event) => {
  event.preventDefault();
  once(event.target, async () => {
    await send(event.target.action, new URLSearchParams(new FormData(event.target)));
    location.replace(document.querySelector("a.back").href);
    return true;
  });
};

document.addEventListener("keydown", ({ key, target }) => {
  const fold = key === "Escape" && target.closest(".editable[open]");
  if (!fold) return;
  fold.querySelector(":scope > form")?.reset();
  close(fold);
});

addEventListener("beforeunload", (event) => {
  const isUnsaved = (form) => form.checkVisibility() && isTypedIn(form);
  if ([...document.querySelectorAll("[data-edit]")].some(isUnsaved)) event.preventDefault();
});

// Going back, the browser restores what was typed, but not that its editor was open.
addEventListener("pageshow", () => setTimeout(() => {
  for (const fold of document.querySelectorAll(".editable")) fold.open ||= isTypedIn(fold);
}));

// Toggles do not bubble either.
document.addEventListener("toggle", ({ target }) => {
  if (target.matches(".editable[open]")) target.querySelector(":scope > form [data-first]")?.focus();
}, true);

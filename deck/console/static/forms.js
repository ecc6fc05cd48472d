// Forms are sent from here, so that a mistake stays in its form and twice is once.

import { describe, element, send } from "./page.js";

let notices = 0;

export function clearMistakes(form) {
  for (const notice of form.querySelectorAll(".mistake")) notice.remove();
  for (const control of form.querySelectorAll("[aria-invalid]")) {
    control.removeAttribute("aria-invalid");
    control.removeAttribute("aria-describedby");
  }
}

// Leads the eye, the keyboard and a screen reader to the control at fault.
function pointAt(form, field, notice) {
  const isIt = (each) => each.name === field && each.type !== "hidden" && each.matches(":enabled");
  const control = field && [...form.elements].find(isIt);
  if (!control) return null;
  const label = control.labels[0]?.firstChild.textContent.trim() || control.ariaLabel;
  if (label) notice.prepend(element("b", {}, `${label}: `));
  notice.id = `mistake-${++notices}`;
  control.setAttribute("aria-invalid", "true");
  control.setAttribute("aria-describedby", notice.id);
  control.closest("details")?.setAttribute("open", "");
  control.focus();
  return control;
}

export function showMistake(form, problem) {
  clearMistakes(form);
  const notice = element("div", { className: "notice bad mistake", role: "alert" }, ...describe(problem));
  form.append(notice);
  const label = pointAt(form, problem.field, notice)?.closest(".stack > label");
  label?.after(notice);
  notice.scrollIntoView({ block: "nearest" });
}

// Runs `work` unless the form is busy already. Buttons are not disabled, which would drop the
// keyboard's place. Work that gives true is leaving the page, so the form stays busy.
export async function once(form, work) {
  if (form.ariaBusy === "true") return;
  form.ariaBusy = "true";
  clearMistakes(form);
  const isLeaving = await work().catch((problem) => showMistake(form, problem));
  if (isLeaving !== true) form.ariaBusy = null;
}

async function submit(form, button) {
  const address = button?.getAttribute("formaction") ?? form.getAttribute("action") ?? "";
  const reply = await send(address, new URLSearchParams(new FormData(form, button)));
  const next = new URL((await reply.json()).open, location);
  form.reset();
  if (next.pathname + next.search !== location.pathname + location.search) location.assign(next);
  else {
    history.replaceState(history.state, "", next);
    location.reload();
  }
  return true;
}

// A search is safe to repeat, and answers with a page.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || !form.matches("[method=post]:has([name=csrf]):not([role=search])")) return;
  event.preventDefault();
  once(form, () => submit(form, event.submitter));
});

// The second half of a double click may land on whatever has taken the button's place.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button:not([data-repeats]), a")) {
    event.preventDefault();
    event.stopPropagation();
  }
}, true);

// Going back, a browser restores what was last typed, which is not what the rows were filtered by.
addEventListener("pageshow", ({ persisted }) => setTimeout(() => {
  if (persisted) for (const form of document.forms) form.ariaBusy = null;
  if (persisted || performance.getEntriesByType("navigation")[0]?.type !== "navigate") {
    for (const form of document.querySelectorAll("form:not([method=post])[action]")) form.reset();
  }
}));

for (const notice of document.querySelectorAll(".mistake[data-field]")) {
  const control = pointAt(notice.closest("form"), notice.dataset.field, notice);
  if (control?.matches("input")) control.defaultValue = new URLSearchParams(location.search).get(control.name);
}

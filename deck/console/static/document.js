// A document's page: a field shows where on the page it was read, and a mark opens its field.

import { byId } from "./page.js";
import "./editing.js";

const marksOf = (field) => document.querySelectorAll(`[data-source="${field.id}"]`);

function point(field) {
  for (const mark of document.querySelectorAll(".pointed")) mark.classList.remove("pointed");
  if (field) for (const mark of marksOf(field)) mark.classList.add("pointed");
}

for (const kind of ["pointerover", "focusin"]) {
  document.addEventListener(kind, ({ target }) => {
    point(target.closest(".field") ?? document.querySelector(".field[open]"));
  });
}

// Toggles do not bubble, so this listens on the way down.
document.addEventListener("toggle", ({ target: field }) => {
  if (!field.matches(".field[open]")) return;
  point(field);
  // On a phone the page is below the fields, and scrolling to it would hide the open one.
  if (getComputedStyle(field.closest(".aside")).position === "sticky") {
    marksOf(field)[0]?.scrollIntoView({ block: "nearest" });
  }
}, true);

document.addEventListener("click", ({ target }) => {
  const field = byId(target.closest("[data-source]")?.dataset.source);
  if (!field) return;
  field.open = true;
  field.scrollIntoView({ block: "nearest" });
});

// After Back or a reload, the browser restores the place itself.
if (performance.getEntriesByType("navigation")[0].type === "navigate") {
  document.querySelector("mark.hit")?.scrollIntoView({ block: "center" });
}

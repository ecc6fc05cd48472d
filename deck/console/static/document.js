// A document's page: a field shows where on the page it was read, and a mark opens its field.

import { byId, element } from "./page.js";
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

// The part of the page that has these marks, for where the page itself is out of sight.
function cutting(marks) {
  const page = marks[0].ownerSVGElement;
  const { width, height } = page.viewBox.baseVal;
  const own = [...marks].filter((mark) => mark.ownerSVGElement === page);
  const corners = own.flatMap((mark) => [...mark.points]);
  const [[left, right], [top, bottom]] = ["x", "y"].map((axis) => {
    const places = corners.map((corner) => corner[axis]);
    return [Math.min(...places), Math.max(...places)];
  });
  const margin = width / 30;
  const across = Math.max(right - left + 2 * margin, width / 2.5);
  const picture = document.createElementNS(page.namespaceURI, "image");
  Object.entries({ href: page.previousElementSibling.src, width, height }).forEach((each) => picture.setAttribute(...each));
  const cut = document.createElementNS(page.namespaceURI, "svg");
  cut.setAttribute("viewBox", [(left + right - across) / 2, top - margin, across, bottom - top + 2 * margin].join(" "));
  cut.append(picture, ...own.map((mark) => mark.cloneNode()));
  return element("div", { id: "cutting", className: "sheet", ariaHidden: true }, cut);
}

// Toggles do not bubble, so this listens on the way down.
document.addEventListener("toggle", ({ target: field }) => {
  if (!field.matches(".field[open]")) return;
  byId("cutting")?.remove();
  point(field);
  const marks = marksOf(field);
  const isBesidePage = getComputedStyle(field.closest(".aside")).position === "sticky";
  if (isBesidePage) marks[0]?.scrollIntoView({ block: "nearest" });
  else if (marks[0]?.points) field.append(cutting(marks));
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

// A link back to a list leads to the filters and the page that it had when this tab last saw it.

const key = (address) => `place ${address.pathname} ${address.searchParams.get("user") ?? ""}`;

function keepPlaces() {
  const before = document.referrer && new URL(document.referrer);
  // A link that was opened in a new tab knows its list only as the referrer.
  if (before.origin === location.origin && sessionStorage.getItem(key(before)) === null) {
    sessionStorage.setItem(key(before), before.search);
  }
  sessionStorage.setItem(key(new URL(location)), location.search);
  sessionStorage.setItem(`place ${location.pathname}`, location.search);
  for (const link of document.querySelectorAll("a.back")) {
    const list = new URL(link.href);
    const name = "anyUser" in link.dataset ? `place ${list.pathname}` : key(list);
    link.search = sessionStorage.getItem(name) ?? link.search;
  }
}

if (document.body.matches(".signed-in")) {
  keepPlaces();
  addEventListener("pageshow", keepPlaces);
  // On a phone the navigation is one row, which scrolls.
  const current = document.querySelector(".side [aria-current]");
  if (current) current.parentElement.scrollLeft = current.offsetLeft - innerWidth / 3;
}

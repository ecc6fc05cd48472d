// What scripts share: the page's parts, its language, and asking DECK.

import translations from "/console/messages.js";

export const ROOT = document.documentElement.dataset.root;
export const byId = (id) => document.getElementById(id);
export const csrfToken = (page) => page.querySelector("meta[name=csrf-token]")?.content;

// Translates, and fills in each %(name)s.
export const _ = (message, values) =>
  (translations[message] ?? message).replace(/%\((\w+)\)s/g, (match, name) => values[name]);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// An error in words for a person. `details` are DECK's own, and `field` names a form's control.
export class Problem extends Error {
  constructor({ error, details, field } = {}) {
    super(error ?? _("DECK met a fault of its own. Try again, or tell the owner."));
    Object.assign(this, { details, field });
  }

  static unreachable() {
    return new Problem({ error: _("DECK is not answering. Check the connection, and try again.") });
  }
}

// What a notice about an error holds.
export function describe({ message, details }) {
  if (!details) return [message];
  const summary = element("summary", {}, _("Technical details"));
  const original = element("span", { lang: "en" }, details);
  return [message, element("details", { className: "original" }, summary, original)];
}

export function showProblem(...parts) {
  byId("problem").replaceChildren(...parts);
  byId("problem").hidden = !parts.length;
}

const headers = () => ({ Accept: "application/json", "X-CSRF-Token": csrfToken(document) });

// Like fetch, but a POST unless `options` say otherwise, and any failure is a Problem.
export async function send(address, body, options = {}) {
  const reply = await fetch(address, { method: "POST", headers: headers(), body, ...options })
    .catch(() => { throw Problem.unreachable(); });
  if (!reply.ok) throw new Problem(await reply.json().catch(() => ({})));
  return reply;
}

// Resolves to the reply's JSON. Unlike fetch, XMLHttpRequest tells what share it has sent.
export function upload(address, file, { onProgress, signal, headers: more } = {}) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", address);
    request.responseType = "json";
    for (const [name, value] of Object.entries({ ...headers(), ...more })) request.setRequestHeader(name, value);
    request.upload.onprogress = ({ loaded, total }) => onProgress?.(loaded / total);
    request.onloadend = () => {
      if (!request.status) reject(Problem.unreachable());
      else if (request.status < 300) resolve(request.response);
      else reject(new Problem(request.response ?? {}));
    };
    signal?.addEventListener("abort", () => request.abort());
    request.send(file);
  });
}

// For an error frame of a socket, which has DECK's own words.
export const problemOf = ({ code, message }) =>
  send(`${ROOT}/console/messages`, new URLSearchParams({ code, message }))
    .then(async (reply) => new Problem(await reply.json()), (problem) => problem);

// Keeps a page up to date while it is in view, and says when it is not.

import { el, update } from "./dom.js";
import { clock, second } from "./time.js";

const pause = second; // between an answer and the next question
const patience = 6 * second; // longer than the server waits for the bus, so that its reason is heard

let heard = 0; // by this computer's clock

/** @param {string} id */
export const part = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

class Refusal extends Error {}

/**
 * @param {string} path
 * @param {Record<string, string>} [headers]
 */
export async function ask(path, headers) {
  const response = await fetch(`data/${path}`, { headers, signal: AbortSignal.timeout(patience) });
  if (!response.ok && response.status !== 304) throw new Refusal((await response.text()).trim().slice(0, 200));
  return response;
}

/** @param {unknown} error */
export const cause = (error) => (error instanceof Refusal && error.message) || "npuguard does not answer";

/**
 * @param {string} subject
 * @param {string} trouble why the page is out of date; empty if it is not
 */
function showLink(subject, trouble) {
  const since = heard ? ` This is the ${subject} as of ${clock(heard, Date.now())}.` : "";
  update(part("stale"), el("p", {}, trouble && `Not live: ${trouble}.${since}`));
  document.body.classList.toggle("stale", trouble !== "");
  part("link").textContent = trouble ? "stale" : "live";
  part("link").dataset.state = trouble ? "failed" : "ok";
}

/**
 * @param {string} subject what the page is about
 * @param {() => Promise<void>} refresh asks, and draws the answer
 */
export async function keepLive(subject, refresh) {
  if (!document.hidden) {
    if (heard && Date.now() - heard > 2 * patience && !document.body.classList.contains("stale")) showLink(subject, "catching up");
    try {
      await refresh();
      heard = Date.now();
      showLink(subject, "");
    } catch (error) {
      showLink(subject, cause(error));
    }
  }
  setTimeout(() => keepLive(subject, refresh), pause);
}

// Asks the node how it is while the page is in view, and draws the answer.

import { chips, details } from "./chips.js";
import { el, update } from "./dom.js";
import { notices, services, title } from "./node.js";
import { resets } from "./resets.js";
import { clock, second } from "./time.js";
import { timeline } from "./timeline.js";

const pause = second; // between an answer and the next question
const patience = 6 * second; // longer than the server waits for the bus, so that its reason is heard

/** @type {Scene | undefined} */
let scene;
let timelineVersion = "";
let heard = 0; // by this computer's clock

/** @param {string} id */
const part = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

class Refusal extends Error {}

/**
 * @param {string} path
 * @param {Record<string, string>} [headers]
 */
async function ask(path, headers) {
  const response = await fetch(`data/${path}`, { headers, signal: AbortSignal.timeout(patience) });
  if (!response.ok && response.status !== 304) throw new Refusal((await response.text()).trim().slice(0, 200));
  return response;
}

/** @param {unknown} error */
const cause = (error) => (error instanceof Refusal && error.message) || "npuguard does not answer";

async function refresh() {
  /** @type {Look} */
  const look = await (await ask("node")).json();
  const response = await ask("timeline", scene ? { "If-None-Match": timelineVersion } : {});
  /** @type {Timeline} */
  const past = scene && response.status === 304 ? scene.timeline : await response.json();
  timelineVersion = response.headers.get("ETag") ?? timelineVersion;
  const { selected, range = 0, outputs = new Map() } = scene ?? {};
  scene = { ...look, now: Date.parse(look.node.time), timeline: past, selected, range, outputs };
  heard = Date.now();
}

function draw() {
  if (!scene) return;
  document.title = `${scene.node.node} · npuguard`;
  update(part("title"), title(scene));
  update(part("main"), el("main", {}, notices(scene), chips(scene), details(scene), timeline(scene), resets(scene), services(scene)));
}

/** @param {string} trouble why the page is out of date; empty if it is not */
function showLink(trouble) {
  const since = heard ? ` This is the node as of ${clock(heard, Date.now())}.` : "";
  update(part("stale"), el("p", {}, trouble && `Not live: ${trouble}.${since}`));
  document.body.classList.toggle("stale", trouble !== "");
  part("link").textContent = trouble ? "stale" : "live";
  part("link").dataset.state = trouble ? "failed" : "ok";
}

async function poll() {
  if (!document.hidden) {
    if (heard && Date.now() - heard > 2 * patience && !document.body.classList.contains("stale")) showLink("catching up");
    try {
      await refresh();
      draw();
      showLink("");
    } catch (error) {
      showLink(cause(error));
    }
  }
  setTimeout(poll, pause);
}

part("main").addEventListener("click", ({ target }) => {
  const button = target instanceof Element && target.closest("button");
  if (!scene || !button) return;
  const { chip, range } = button.dataset;
  if (chip) scene.selected = Number(chip);
  if (range) scene.range = Number(range);
  draw();
});

// Tab visits every button. Arrow keys are a short cut among those of one kind.
part("main").addEventListener("keydown", (event) => {
  const move = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
  const from = event.target;
  if (!move || event.altKey || event.metaKey || !(from instanceof HTMLButtonElement)) return;
  const buttons = [...(from.closest("[role=group]")?.querySelectorAll("button") ?? [])];
  const to = buttons[buttons.indexOf(from) + move];
  event.preventDefault();
  to?.focus();
  to?.click();
});

/** @param {Event} event */
async function fetchOutput({ target }) {
  if (!scene || !(target instanceof HTMLDetailsElement) || !target.open || !target.dataset.output) return;
  const { outputs } = scene;
  const at = Number(target.dataset.output);
  try {
    outputs.set(at, await (await ask(`output/${at}`)).json());
  } catch (error) {
    outputs.set(at, `Cannot fetch the output: ${cause(error)}.`);
  }
  draw();
}

part("main").addEventListener("toggle", fetchOutput, { capture: true });

await poll();

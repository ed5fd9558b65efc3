// Asks the node how it is while the page is in view, and draws the answer.

import { chips, details } from "./chips.js";
import { el, update } from "./dom.js";
import { ask, keepLive, part } from "./live.js";
import { notices, services, title } from "./node.js";
import { fetchOutputs, takeKey } from "./output.js";
import { resets } from "./resets.js";
import { timeline } from "./timeline.js";

/** @type {Scene | undefined} */
let scene;
let timelineVersion = "";

async function refresh() {
  /** @type {page.Look} */
  const look = await (await ask("node")).json();
  const response = await ask("timeline", scene ? { "If-None-Match": timelineVersion } : {});
  /** @type {page.Timeline} */
  const past = scene && response.status === 304 ? scene.timeline : await response.json();
  timelineVersion = response.headers.get("ETag") ?? timelineVersion;
  const { selected, range = 0, outputs = new Map() } = scene ?? {};
  scene = { ...look, now: Date.parse(look.node.time), timeline: past, selected, range, outputs };
  draw();
}

function draw() {
  if (!scene) return;
  document.title = `${scene.node.node} · npuguard`;
  update(part("title"), title(scene));
  update(part("main"), el("main", {}, notices(scene), chips(scene), details(scene), timeline(scene), resets(scene), services(scene)));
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

async function showOutputs() {
  if (!scene) return;
  await fetchOutputs(scene.outputs);
  draw();
}

part("main").addEventListener("toggle", showOutputs, { capture: true });
part("main").addEventListener("submit", takeKey);
part("main").addEventListener("submit", showOutputs);

await keepLive("node", refresh);

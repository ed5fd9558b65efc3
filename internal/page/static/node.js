// What concerns the node as a whole.

import { badge, el } from "./dom.js";
import { relative } from "./time.js";

/** @param {Scene} scene */
export function title({ node }) {
  const facts = [node.product, node.model && `model ${node.model}`, `${node.chips.length} ${node.chips.length === 1 ? "chip" : "chips"}`];
  return el("div", {}, el("h1", {}, node.node), el("p.muted", {}, facts.filter(Boolean).join(" · ")));
}

/**
 * Says what an operator must know before trusting the rest.
 * @param {Scene} scene
 */
export function notices({ node, now }) {
  /** @type {HTMLElement[]} */
  const list = [];
  /** @type {(state: string, headline: string, detail?: string) => void} */
  const say = (state, headline, detail) => {
    list.push(el("p.notice", { "data-state": state }, el("strong", {}, headline), detail && ` ${detail}`));
  };
  for (const { name, state, waitingFor = [] } of node.services) {
    if (state === "down" || state === "frozen") say(state, `The ${name} is ${state}.`, "What it last saved is shown.");
    if (state === "waiting") say(state, `The ${name} is waiting`, `for ${waitingFor.join(", ")}.`);
  }
  if (node.blind) say("failed", "The driver is out of reach:", node.blind);
  else if (node.pollingOnly) say("waiting", "Faults are found by polling alone:", node.pollingOnly);
  if (node.usageUnknown) say("waiting", "It is not known which chips are in use:", node.usageUnknown);
  const errors = node.policy.problems.filter((p) => !p.warning);
  for (const { file, line, message } of errors.slice(0, 3)) say("failed", line ? `${file}:${line}` : file, message);
  if (errors.length > 3) say("failed", `${errors.length - 3} more errors.`, "npuguard validate lists them.");
  const { pause } = node.resets;
  if (pause) {
    const end = pause.until ? `; they resume ${relative(pause.until, now)}` : "";
    say("waiting", "Resets are paused", `by ${pause.who}${pause.why ? ` (${pause.why})` : ""}${end}.`);
  }
  if (node.dryRun) say("resetting", "This is a dry run.", "Nothing is written to Kubernetes, and nothing is reset.");
  return el("div", { id: "notices" }, list);
}

/** @param {Scene} scene */
export function services({ node }) {
  const used = node.services.filter((s) => s.state !== "unused");
  return el("section", { id: "services", "aria-label": "Services" },
    used.map(({ name, state }) => badge(state, `${name} ${state}`)));
}

// What concerns the node as a whole.

import { badge, el } from "./dom.js";
import { heardNow } from "./known.js";
import { repairNotices } from "./repair.js";
import { switchNotice } from "./switches.js";
import { relative } from "./time.js";

/** @param {Scene} scene */
export function title({ node }) {
  const { missing, chips, offering } = node;
  const count = missing ? `${missing.answering} of ${missing.expected} chips` : `${chips.length} ${chips.length === 1 ? "chip" : "chips"}`;
  const facts = [node.product, node.model && `model ${node.model}`, count, !offering?.refused && offering && `offers ${offering.text}`,
    node.policy.hash && `policy ${node.policy.hash}`];
  return el("div", {}, el("h1", {}, node.node), el("p.muted", {}, facts.filter(Boolean).join(" · ")));
}

/**
 * @param {status.Pause} pause
 * @param {number} now
 */
export function pauseNotice({ text, until, command }, now) {
  const end = until ? `Its time ${Date.parse(until) > now ? "runs" : "ran"} out ${relative(until, now)}.` : "It has no time limit.";
  return el("p.notice", { "data-state": "waiting" }, el("strong", {}, `Resets are ${text}.`), ` ${end} To end it: `, el("code", {}, command));
}

/**
 * @param {status.Mass} mass
 * @param {number} now
 * @param {string} scope the last flag of the command that undoes it
 */
export function massNotice({ code, chips, nodes, first }, now, scope) {
  return el("p.notice", { "data-state": "failed" },
    el("strong", {}, `Mass isolation: ${code} isolated ${chips} chips${nodes > 1 ? ` on ${nodes} nodes` : ""}`),
    ` ${relative(first, now)}. If a job or the driver was at fault: `,
    el("code", {}, `npuguard release --code ${code} --since ${first.replace(/\.\d+/, "")}${scope}`));
}

/**
 * Says what an operator must know before trusting the rest.
 * @param {Scene} scene
 */
export function notices(scene) {
  const { node, now } = scene;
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
  if (node.disk?.failure) say("failed", "Nothing can be saved:", node.disk.failure);
  else if (node.disk?.full) say("waiting", `The disk of ${node.disk.path} is full.`, `${Math.floor(node.disk.reserveBytes / 2 ** 20)} MiB of the reserve are left.`);
  if (node.blind) say("failed", "The driver is out of reach:", node.blind);
  else if (node.pollingOnly) say("waiting", "Faults are found by polling alone:", node.pollingOnly);
  if (node.missing) {
    const { answering, expected, overdue, next } = node.missing;
    const marked = `The node is marked for repair${overdue ? "" : " if the rest do not boot"}.`;
    say(overdue ? "failed" : "waiting", `Only ${answering} of ${expected} chips answer.`, next ? `${marked} Next: ${next.text}.` : marked);
  }
  for (const lack of node.topology?.lacks ?? []) say("waiting", "Rank tables lack", lack);
  if (node.offering?.refused) say("failed", "No chip is offered:", node.offering.refused);
  if (node.offering?.ignored) say("waiting", "Chips are offered whole:", node.offering.ignored);
  if (node.offering?.sliceProblem) say("failed", "The ResourceSlice may be out of date:", node.offering.sliceProblem);
  for (const problem of node.vnpuProblems?.slice(0, 3) ?? []) say("waiting", "A vNPU stays that no pod has:", problem);
  if (node.diePolicyProblem) say("waiting", "The driver refuses a setting:", node.diePolicyProblem);
  if (node.usageUnknown) say("waiting", "It is not known which chips are in use:", node.usageUnknown);
  for (const problem of node.jobProblems?.slice(0, 3) ?? []) say("waiting", "Jobs are not fully served:", problem);
  // A node chooses its own name, and a command is for pasting.
  const scope = node.hub ? ` --node ${/^[\w.-]+$/.test(node.node) ? node.node : "NODE"}` : "";
  const errors = node.policy.problems.filter((p) => !p.warning);
  for (const { file, line, message } of errors.slice(0, 3)) say("failed", line ? `${file}:${line}` : file, message);
  if (errors.length > 3) say("failed", `${errors.length - 3} more errors.`, "npuguard validate lists them.");
  list.push(...node.massIsolations.slice(0, 3).map((mass) => massNotice(mass, now, scope)));
  if (node.massIsolations.length > 3) say("failed", "More codes did the same.", "npuguard status --json lists them.");
  list.push(...node.resets.pauses.map((pause) => pauseNotice(pause, now)));
  if (node.dryRun) say("resetting", "This is a dry run.", "Nothing is written to Kubernetes, and nothing is reset.");
  return el("div", { id: "notices" }, switchNotice(node), list, repairNotices(scene));
}

/** @param {Scene} scene */
export function services(scene) {
  const used = scene.node.services.filter((s) => s.state !== "unused");
  return el("section", { id: "services", "data-key": "services", "aria-label": "Services" },
    used.map(({ name, state }) => (heardNow(scene) ? badge(state, `${name} ${state}`) : badge("unknown", `${name} unknown`))));
}

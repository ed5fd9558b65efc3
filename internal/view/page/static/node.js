// What concerns the node as a whole.

import { badge, el } from "./dom.js";
import { heardNow } from "./known.js";
import { listed, space, t, tn } from "./lang.js";
import { repairNotices } from "./repair.js";
import { switchNotice } from "./switches.js";
import { relative } from "./time.js";
import { stateWord } from "./words.js";

/** @param {Scene} scene */
export function title({ node }) {
  const { missing, chips, offering } = node;
  const count = missing ? t("%d of %d chips", missing.answering, missing.expected) : tn(chips.length, "%d chip", "%d chips", chips.length);
  const facts = [node.product, node.model && t("model %s", node.model), count, !offering?.refused && offering && t("offers %s", offering.text),
    node.policy.hash && t("policy %s", node.policy.hash)];
  return el("div", {}, el("h1", {}, node.node), el("p.muted", {}, facts.filter(Boolean).join(" · ")));
}

/**
 * @param {status.Pause} pause
 * @param {number} now
 */
export function pauseNotice({ text, until, command }, now) {
  let end = t("It has no time limit.");
  if (until) end = Date.parse(until) > now ? t("Its time runs out %s.", relative(until, now)) : t("Its time ran out %s.", relative(until, now));
  return el("p.notice", { "data-state": "waiting" },
    el("strong", {}, t("Resets are %s.", text)), space, end, space, t("To end it: "), el("code", {}, command));
}

/**
 * @param {status.Mass} mass
 * @param {number} now
 * @param {string} scope the last flag of the command that undoes it
 */
export function massNotice({ code, chips, nodes, first }, now, scope) {
  return el("p.notice", { "data-state": "failed" },
    el("strong", {}, nodes > 1
      ? t("Mass isolation: %s isolated %d chips on %d nodes", code, chips, nodes) : t("Mass isolation: %s isolated %d chips", code, chips)),
    t(" %s. If a job or the driver was at fault: ", relative(first, now)),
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
    list.push(el("p.notice", { "data-state": state }, el("strong", {}, headline), detail && space + detail));
  };
  for (const { name, state, waitingFor = [] } of node.services) {
    if (state === "down" || state === "frozen") say(state, t("The %s is %s.", name, stateWord(state)), t("What it last saved is shown."));
    if (state === "waiting") say(state, t("The %s is waiting for %s.", name, listed(waitingFor)));
  }
  if (node.disk?.failure) say("failed", t("Nothing can be saved:"), node.disk.failure);
  else if (node.disk?.full) {
    say("waiting", t("The disk of %s is full.", node.disk.path), t("%d MiB of the reserve are left.", Math.floor(node.disk.reserveBytes / 2 ** 20)));
  }
  if (node.blind) say("failed", t("The driver is out of reach:"), node.blind);
  else if (node.pollingOnly) say("waiting", t("Faults are found by polling alone:"), node.pollingOnly);
  if (node.missing) {
    const { answering, expected, overdue, next } = node.missing;
    const marked = overdue ? t("The node is marked for repair.") : t("The node is marked for repair if the rest do not boot.");
    say(overdue ? "failed" : "waiting", t("Only %d of %d chips answer.", answering, expected), next ? marked + space + t("Next: %s.", next.text) : marked);
  }
  for (const lack of node.topology?.lacks ?? []) say("waiting", t("Rank tables lack"), lack);
  if (node.offering?.refused) say("failed", t("No chip is offered:"), node.offering.refused);
  if (node.offering?.ignored) say("waiting", t("Chips are offered whole:"), node.offering.ignored);
  if (node.offering?.sliceProblem) say("failed", t("The ResourceSlice may be out of date:"), node.offering.sliceProblem);
  for (const problem of node.vnpuProblems?.slice(0, 3) ?? []) say("waiting", t("A vNPU stays that no pod has:"), problem);
  if (node.diePolicyProblem) say("waiting", t("The driver refuses a setting:"), node.diePolicyProblem);
  if (node.usageUnknown) say("waiting", t("It is not known which chips are in use:"), node.usageUnknown);
  for (const problem of node.jobProblems?.slice(0, 3) ?? []) say("waiting", t("Jobs are not fully served:"), problem);
  const scope = node.hub ? ` --node ${/^[\w.-]+$/.test(node.node) ? node.node : "NODE"}` : "";
  const errors = node.policy.problems.filter((p) => !p.warning);
  for (const { file, line, message } of errors.slice(0, 3)) say("failed", line ? `${file}:${line}` : file, message);
  if (errors.length > 3) say("failed", t("%d more errors.", errors.length - 3), t("%s lists them.", "npuguard validate"));
  list.push(...node.massIsolations.slice(0, 3).map((mass) => massNotice(mass, now, scope)));
  if (node.massIsolations.length > 3) say("failed", t("More codes did the same."), t("%s lists them.", "npuguard status --json"));
  list.push(...node.resets.pauses.map((pause) => pauseNotice(pause, now)));
  if (node.dryRun) say("resetting", t("This is a dry run."), t("Nothing is written to Kubernetes, and nothing is reset."));
  return el("div", { id: "notices" }, switchNotice(node), list, repairNotices(scene));
}

/** @param {Scene} scene */
export function services(scene) {
  const used = scene.node.services.filter((s) => s.state !== "unused");
  return el("section", { id: "services", "data-key": "services", "aria-label": t("Services") },
    used.map(({ name, state }) => (heardNow(scene) ? badge(state, `${name} ${stateWord(state)}`) : badge("unknown", `${name} ${t("unknown")}`))));
}

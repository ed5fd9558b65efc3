// One node's row in the fleet's list. The row leads to the node, and each dot and line to a chip.

import { badge, el } from "./dom.js";
import { because, listed, space, t, tn } from "./lang.js";
import { brief } from "./next.js";
import { pauseNotice } from "./node.js";
import { href } from "./route.js";
import { clock, relative } from "./time.js";
import { toneOf } from "./totals.js";
import { stateWord } from "./words.js";

// The node's own view has the rest.
const maxLines = 4;
const maxCodes = 4;

/**
 * The list's filter and page go along, for the way back.
 * @param {FleetScene} scene
 * @param {string} node
 * @param {status.MemberChip} [chip]
 */
const addressOf = ({ route: { q, from } }, node, chip) => href({ node, chip: chip && String(chip.id), q, from });

/**
 * @param {status.MemberChip} chip
 * @param {FleetScene} scene
 */
function stateOf({ state, answer }, { live }) {
  if (state !== "healthy") return state;
  if (answer?.cause === "flapping") return answer.cause;
  return live ? state : "unknown";
}

/**
 * One stop for Tab. Arrow keys reach the others.
 * @param {status.Match} member
 * @param {FleetScene} scene
 */
function dots({ node, chips }, scene) {
  return el("div.dots", { role: "group", "aria-label": t("The chips of %s", node) }, chips.map((chip, i) => {
    const state = stateOf(chip, scene);
    const label = t("%s, %s", chip.name, stateWord(state));
    return el("a", {
      href: addressOf(scene, node, chip), tabindex: i > 0 ? "-1" : undefined, "data-chip": String(chip.id), "data-state": toneOf(state), title: label, "aria-label": label,
    }, String(chip.id));
  }));
}

/**
 * @param {status.MemberChip} chip
 * @param {status.Match} member
 * @param {FleetScene} scene
 */
function line(chip, { node, standing }, scene) {
  const { answer, next, since, codes = [] } = chip;
  const { now, live } = scene;
  const state = stateOf(chip, scene);
  const others = codes.filter((code) => !answer?.text.includes(code));
  const returns = live && answer?.returns && Date.parse(answer.returns) > now && t("returns %s if it stays quiet", relative(answer.returns, now));
  const facts = [
    since && t("since %s", clock(Date.parse(since), now)), returns || answer?.wait, chip.probation && t("on probation"), chip.worn && t("worn"),
    others.length > maxCodes ? t("%s and %d more", listed(others.slice(0, maxCodes)), others.length - maxCodes) : listed(others),
  ].filter(Boolean);
  const title = chip.words && because(answer?.code ?? "", chip.words);
  return el("a.line", { href: addressOf(scene, node, chip), title, "data-key": chip.name, "data-chip": String(chip.id), "data-state": toneOf(state) },
    el("strong", {}, t("Chip %d %s", chip.id, stateWord(state))), answer && t(": ") + answer.text, el("span.muted", {}, facts.map((fact) => ` · ${fact}`)),
    next && live && standing === "current" && el("span", { "data-by": next.by }, ` · ${t("next: %s", brief(next, now))}`));
}

/**
 * A row has few lines, so those that call for a person come first, and those that are out on purpose last.
 * @param {status.MemberChip} chip
 */
const rank = ({ repair, state }) => (repair ? 0 : state === "held" || state === "maintenance" ? 2 : 1);

/**
 * @param {status.Match} member
 * @param {FleetScene} scene
 */
export function row(member, scene) {
  const { node, standing, heard, chips, found, concerns, pauses, switches, policyHash } = member;
  const stale = standing !== "current";
  const when = heard ? relative(heard, scene.now) : t("never");
  const lag = standing === "behind"
    ? t("Stale: last heard %s, but its newest state has yet to arrive.", when) : t("Stale: last heard %s.", when);
  const told = chips.filter((c) => (found.length > 0 ? found.includes(c.id) : c.answer)).toSorted((a, b) => rank(a) - rank(b));
  const more = told.length - maxLines;
  return el("li.card.member", { "data-key": node, "data-standing": standing },
    el("div", {}, el("a.target.node", { href: addressOf(scene, node) }, node), stale && badge(toneOf(standing), stateWord(standing)),
      // Only the odd ones out are marked, as a canary is.
      policyHash && policyHash !== scene.policies[0]?.hash && el("p.muted.policy", {}, t("policy %s", policyHash))),
    dots(member, scene),
    el("div", {},
      el("p.concerns", {}, stale && el("strong", {}, lag + space), concerns.join(t("; "))),
      found.length === 0 && switches && switches.state !== "healthy" && !(stale && switches.state === "unknown") &&
        el("a.line", { href: addressOf(scene, node), "data-key": "switches", "data-state": switches.state }, el("strong", {}, t("The switches")), space + switches.text),
      told.slice(0, maxLines).map((chip) => line(chip, member, scene)),
      more > 0 && el("p.muted", { "data-key": "more" }, tn(more, "and %d more chip", "and %d more chips", more)),
      // The fleet's pause has a notice of its own, unless it has ended and this node has yet to hear so.
      pauses.filter((p) => !p.fleet || !scene.pause).map((p) => pauseNotice(p, scene.now))));
}

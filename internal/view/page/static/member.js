// One node's row in the fleet's list. The row leads to the node, and each dot and line to a chip.

import { badge, el } from "./dom.js";
import { brief } from "./next.js";
import { pauseNotice } from "./node.js";
import { href } from "./route.js";
import { clock, relative } from "./time.js";
import { toneOf } from "./totals.js";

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
  return el("div.dots", { role: "group", "aria-label": `The chips of ${node}` }, chips.map((chip, i) => {
    const state = stateOf(chip, scene);
    const label = `${chip.name}, ${state}`;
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
  const returns = live && answer?.returns && Date.parse(answer.returns) > now && `returns ${relative(answer.returns, now)} if it stays quiet`;
  const facts = [
    since && `since ${clock(Date.parse(since), now)}`, returns || answer?.wait, chip.probation && "on probation", chip.worn && "worn",
    others.slice(0, maxCodes).join(", ") + (others.length > maxCodes ? ` and ${others.length - maxCodes} more` : ""),
  ].filter(Boolean);
  const title = chip.words && `${answer?.code}: ${chip.words}`;
  return el("a.line", { href: addressOf(scene, node, chip), title, "data-key": chip.name, "data-chip": String(chip.id), "data-state": toneOf(state) },
    el("strong", {}, `Chip ${chip.id} ${state}`), answer && `: ${answer.text}`, el("span.muted", {}, facts.map((fact) => ` · ${fact}`)),
    next && live && standing === "current" && el("span", { "data-by": next.by }, ` · next: ${brief(next, now)}`));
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
  const lag = standing === "behind" ? ", but its newest state has yet to arrive" : "";
  const told = chips.filter((c) => (found.length > 0 ? found.includes(c.id) : c.answer)).toSorted((a, b) => rank(a) - rank(b));
  const more = told.length - maxLines;
  return el("li.card.member", { "data-key": node, "data-standing": standing },
    el("div", {}, el("a.target.node", { href: addressOf(scene, node) }, node), stale && badge(toneOf(standing), standing),
      // Only the odd ones out are marked, as a canary is.
      policyHash && policyHash !== scene.policies[0]?.hash && el("p.muted.policy", {}, `policy ${policyHash}`)),
    dots(member, scene),
    el("div", {},
      el("p.concerns", {}, stale && el("strong", {}, `Stale: last heard ${heard ? relative(heard, scene.now) : "never"}${lag}. `), concerns.join("; ")),
      found.length === 0 && switches && switches.state !== "healthy" && !(stale && switches.state === "unknown") &&
        el("a.line", { href: addressOf(scene, node), "data-key": "switches", "data-state": switches.state }, el("strong", {}, "The switches"), ` ${switches.text}`),
      told.slice(0, maxLines).map((chip) => line(chip, member, scene)),
      more > 0 && el("p.muted", { "data-key": "more" }, `and ${more} more ${more > 1 ? "chips" : "chip"}`),
      // The fleet's pause has a notice of its own, unless it has ended and this node has yet to hear so.
      pauses.filter((p) => !p.fleet || !scene.pause).map((p) => pauseNotice(p, scene.now))));
}

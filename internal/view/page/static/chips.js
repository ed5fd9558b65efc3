// The chips in their reset groups.

import { badge, el } from "./dom.js";
import { promise, stateOf } from "./known.js";
import { because, t } from "./lang.js";
import { chipList } from "./next.js";
import { stateWord, stepWord } from "./words.js";

/**
 * The states, the one that most deserves a look first.
 * @type {status.State[]}
 */
const urgency = ["isolated", "unhealthy", "absent", "blind", "withheld", "resetting", "checking", "draining", "degraded", "held", "maintenance", "healthy", "unknown"];

/**
 * The chip that the address names, or else the worst.
 * @param {status.Node} node
 * @param {Route} route
 */
export function selectedChip(node, { chip }) {
  if (chip) return node.chips.find((c) => String(c.id) === chip);
  return node.chips.toSorted((a, b) => urgency.indexOf(a.state) - urgency.indexOf(b.state))[0];
}

/** @param {Scene} scene */
export function chips(scene) {
  const { node } = scene;
  /** @type {Map<string, status.Chip[]>} */
  const groups = new Map();
  for (const chip of node.chips) {
    const name = groupName(chip.group);
    groups.set(name, [...(groups.get(name) ?? []), chip]);
  }
  const counts = urgency.flatMap((state) => {
    const count = node.chips.filter((c) => stateOf(c, scene) === state).length;
    return count > 0 ? [badge(state, t("%d %s", count, stateWord(state)))] : [];
  });
  return el("section", { id: "chips", "data-key": "chips" },
    el("div.heading", {}, el("h2", {}, t("Chips")), el("div.badges", {}, counts)),
    el("div.groups", { role: "group", "aria-label": t("Chips") }, [...groups].map(([name, members]) =>
      el(members.length > 4 || groups.size === 1 ? "div.card.group.wide" : "div.card.group", { "data-key": name },
        el("h3", {}, name), el("div.tiles", {}, members.map((c) => tile(c, c === scene.selected, scene)))))),
    node.chips.length === 0 && el("p.card.empty", {}, t("The upgrader has not yet judged any chip.")));
}

/** @param {number[]} group */
function groupName(group) {
  if (group.length < 2) return group.length === 0 ? t("Never reset: group not known") : t("Each reset alone");
  return t("Reset together: %s", chipList(group));
}

/**
 * @param {status.Chip} chip
 * @param {boolean} selected
 * @param {Scene} scene
 */
function tile(chip, selected, scene) {
  const state = stateOf(chip, scene);
  const hint = hintOf(chip, scene);
  return el("button.tile", {
    type: "button", "data-key": chip.name, "data-chip": String(chip.id), "data-state": state,
    title: chip.words?.[0] && because(chip.words[0].code, chip.words[0].title),
    "aria-pressed": String(selected), "aria-controls": "details", "aria-label": [chip.name, stateWord(state), hint].filter(Boolean).join(", "),
  }, el("span.number", {}, String(chip.id)), el("span", {}, el("span.state", {}, stateWord(state)), el("span.hint", {}, hint)));
}

/**
 * The one thing, besides its state, that a tile has room for.
 * @param {status.Chip} chip
 * @param {Scene} scene
 */
function hintOf({ state, answer, next, heldBack, check, faults, probation, progress, wear, usedBy, units, vnpusGone }, scene) {
  if (next?.callsPerson) return t("%s by a person", stepWord(next.step));
  if (heldBack) return t("isolation held back");
  if (state === "checking" && check) return t("try %d of %d", check.failures + 1, Math.max(check.tries, check.failures + 1));
  const returns = promise(answer.returns, scene);
  if (returns) return t("returns %s", returns);
  const checked = next?.step === "check" && promise(next.at, scene);
  if (checked) return t("check %s", checked);
  if (answer.cause === "flapping") return t("%s flaps", answer.code ?? "");
  const watched = probation?.some((p) => p.until) && t("on probation");
  const worn = wear?.warning && t("%d pages retired", wear.retiredPages);
  const used = usedBy.length > 0 && (units?.inUse ? t("%d of %d in use", units.inUse, units.total) : t("in use"));
  return answer.code || (vnpusGone && t("vNPUs gone")) || (!answer.out && (faults[0]?.code || watched || progress[0]?.text || worn)) || used;
}

// All about the selected chip. Its cause, its time and what to do are in the server's words.

import { badge, el } from "./dom.js";
import { chipHistory } from "./history.js";
import { heardNow, promise, stateOf } from "./known.js";
import { because, t } from "./lang.js";
import { brief } from "./next.js";
import { clock, relative, second, span } from "./time.js";

/** @typedef {[name: string, lines: (HTMLElement | string | false | undefined)[]]} Fact */

/** @param {string} text */
const note = (text) => el("span.muted.note", {}, text);

/** @param {string} text */
const warning = (text) => el("span.warning", {}, text);

/** @param {Scene} scene */
export function details(scene) {
  const { selected: chip, route, node } = scene;
  const card = { id: "details", "data-key": "details", tabindex: "-1", "aria-label": t("The selected chip") };
  if (!chip) return node.chips.length > 0 && el("aside.card.empty", card, t("This node has no chip %s.", route.chip?.slice(0, 20) ?? ""));
  const facts = [...verdict(chip, scene), ...evidence(chip, scene), ...proof(chip, scene), ...resetting(chip, scene), ...hardware(chip, scene)];
  return el("aside.card", card,
    el("div.heading", {}, el("h3", {}, chip.name), badge(stateOf(chip, scene))),
    el("dl", {}, facts.filter(([, lines]) => lines.some(Boolean)).map(([name, lines]) =>
      el("div", { "data-key": name }, el("dt", {}, name), el("dd", {}, lines.map((line) => line && el("p", {}, line)))))),
    chipHistory(scene));
}

/** Brings the details into view if they are below the chips, as on a phone. */
export function revealDetails() {
  const card = document.getElementById("details");
  const chips = document.getElementById("chips");
  if (!card || !chips || card.getBoundingClientRect().top < chips.getBoundingClientRect().bottom) return;
  card.focus({ preventScroll: true });
  card.scrollIntoView();
}

/**
 * @param {status.Chip} chip
 * @param {Scene} scene
 * @returns {Fact[]}
 */
function verdict({ id, answer, next }, scene) {
  if (!scene.live) return [[t("Cause"), [answer.cause !== "none" && t("When last heard: %s", answer.text)]], [t("Now"), [t("not known")]]];
  const returns = promise(answer.returns, scene);
  return [
    [t("Cause"), [answer.cause !== "none" && answer.text]],
    [t("Returns"), [returns ? t("%s, if it stays quiet", returns) : answer.wait]],
    [t("Next"), [next && heardNow(scene) && el("strong", { "data-by": next.by }, brief(next, scene.now))]],
    [t("To do"), (scene.next[id] ?? []).map(({ text, command }) => el("span", {}, text, command && el("code", {}, command)))],
  ];
}

/**
 * @param {status.Chip} chip
 * @param {Scene} scene
 * @returns {Fact[]}
 */
function evidence(chip, scene) {
  const { answer, maintenance, heldBack, units } = chip;
  const ends = promise(maintenance?.until, scene);
  const withheld = promise(chip.withheldAt, scene);
  /** @type {(text: string | undefined) => string | false | undefined} */
  const unsaid = (text) => !answer.text.includes(text ?? "") && text;
  return [
    [t("Hang"), [
      chip.hang && warning(t("%s, still since %s", chip.hang.text, clock(Date.parse(chip.hang.since), scene.now))), chip.hang && note(chip.hang.measured),
      chip.unsampled && t("a hang would go unseen: %s", chip.unsampled),
    ]],
    [t("Means"), (chip.words ?? []).flatMap(({ code, title, advice }) => [because(code, title), ...(advice ?? []).map(note)])],
    [t("Level"), [chip.level !== "NormalNPU" && chip.level]],
    [t("Network"), [chip.networkUnhealthy && t("unhealthy, at %s", chip.networkLevel ?? "")]],
    [t("Unreadable"), [unsaid(chip.blind)]],
    [t("Withheld"), [unsaid(chip.withheld?.detail), withheld && t("%s, if nothing confirms its health by then", withheld)]],
    [t("Worked on"), [maintenance && because(t("by %s", maintenance.who), maintenance.why), ends && t("its maintenance ends %s", ends)]],
    [t("Held back"), [heldBack && t("its %s, by the fleet's isolation limit", heldBack.text)]],
    [t("Also"), [...chip.reasons.map((r) => unsaid(r.text)), unsaid(chip.flaps)]],
    [t("Faults"), chip.faults.map((f) => t("%s (%s) since %s", f.code, f.level, clock(Date.parse(f.since), scene.now)))],
    [t("Counting"), chip.progress.map((p) => because(p.code, p.text))],
    ["DRA", [heardNow(scene) && chip.slice?.text]],
    [t("Units"), [
      heardNow(scene) && units?.text, ...(units?.lines ?? []).map(note), chip.vnpusGone && warning(chip.vnpusGone.text),
      ...(chip.unoffered ?? []).map((why) => warning(because(t("not offered"), why))),
    ]],
    [t("Used by"), units?.tenants.length ? chip.holders.map((h) => !h.pod && !!h.pid && t("pid %d", h.pid)) : chip.usedBy],
    [t("Conflict"), [chip.contestedBy && t("several containers hold it: %s", chip.contestedBy.join(t(" and ")))]],
  ];
}

/**
 * @param {status.Chip} chip
 * @param {Scene} scene
 * @returns {Fact[]}
 */
function proof({ check, lastCheck, probation = [], reasons }, scene) {
  return [
    [t("Check"), [
      check && because(t("owed since %s, as %s", clock(Date.parse(check.since), scene.now), check.text), check.why),
      check?.releases && t("a pass also releases the chip"),
      check && check.failures > 0 && warning(t("failed tries: %d of %d", check.failures, Math.max(check.tries, check.failures))),
      lastCheck && t("%s it %s", relative(lastCheck.time, scene.now), lastCheck.text),
    ]],
    [t("Probation"), [
      ...probation.flatMap(({ code, until, text }) => [
        until && warning(t("until %s, one more fault %s escalates it again", clock(Date.parse(until), scene.now), code)), text && because(code, text),
      ]),
      ...reasons.flatMap(({ code, relapse }) => (relapse?.texts ?? []).map((text) => because(code ?? "", text))),
    ]],
  ];
}

/**
 * @param {status.Chip} chip
 * @param {Scene} scene
 * @returns {Fact[]}
 */
function hardware({ part, wear }, { now }) {
  return [
    [t("Part"), part ? [
      part.serial && t("serial %s", part.serial), part.dieId && note(t("die %s", part.dieId)),
      part.since && t("in this slot since %s", clock(Date.parse(part.since), now)), part.from && t("its record came from %s", part.from),
      part.asking && t("the hub has yet to say whether another node has a record of it"),
    ] : []],
    [t("Wear"), wear ? [
      wear.warning ? warning(wear.warning) : t("retired pages: %d", wear.retiredPages),
      wear.singleBit + wear.multiBit + wear.totalSingleBit + wear.totalMultiBit > 0 &&
        note(t("ECC errors since its start: %d single-bit, %d multi-bit. Over its life: %d and %d.",
          wear.singleBit, wear.multiBit, wear.totalSingleBit, wear.totalMultiBit)),
    ] : []],
  ];
}

/**
 * @param {status.Chip} chip
 * @param {Scene} scene
 * @returns {Fact[]}
 */
function resetting({ blocked, repair, tokens }, scene) {
  const { mode, windowSeconds } = scene.node.resets;
  const ends = promise(blocked?.until, scene);
  const more = promise(tokens?.next, scene);
  const why = blocked && (ends ? t("%s (ends %s)", blocked.detail, ends) : blocked.detail);
  const left = tokens && t("%d of %d resets left", tokens.left, tokens.limit);
  return [
    [t("Not reset"), [why && (heardNow(scene) ? why : t("When last heard: %s", why))]],
    [t("Repair"), repair ? [t("marked"), note(t("Marked means that it will not come back by itself, so it calls for a person."))] : []],
    [t("Budget"), left && mode !== "off" ? [
      more ? t("%s, one more %s", left, more) : left,
      note(windowSeconds
        ? t("Each reset of its group counts for %s. With none left, it is not reset.", span(windowSeconds * second))
        : t("Each reset of its group counts. With none left, it is not reset.")),
    ] : []],
  ];
}

// All about the selected chip. Its cause, its time and what to do are in the server's words.

import { badge, el } from "./dom.js";
import { chipHistory } from "./history.js";
import { heardNow, promise, stateOf } from "./known.js";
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
  const card = { id: "details", "data-key": "details", tabindex: "-1", "aria-label": "The selected chip" };
  if (!chip) return node.chips.length > 0 && el("aside.card.empty", card, `This node has no chip ${route.chip?.slice(0, 20)}.`);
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
  if (!scene.live) return [["Cause", [answer.cause !== "none" && `When last heard: ${answer.text}`]], ["Now", ["not known"]]];
  const returns = promise(answer.returns, scene);
  return [
    ["Cause", [answer.cause !== "none" && answer.text]],
    ["Returns", [returns ? `${returns}, if it stays quiet` : answer.wait]],
    ["Next", [next && heardNow(scene) && el("strong", { "data-by": next.by }, brief(next, scene.now))]],
    ["To do", (scene.next[id] ?? []).map(({ text, command }) => el("span", {}, text, command && el("code", {}, command)))],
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
    ["Hang", [
      chip.hang && warning(`${chip.hang.text}, still since ${clock(Date.parse(chip.hang.since), scene.now)}`), chip.hang && note(chip.hang.measured),
      chip.unsampled && `a hang would go unseen: ${chip.unsampled}`,
    ]],
    ["Means", (chip.words ?? []).flatMap(({ code, title, advice }) => [`${code}: ${title}`, ...(advice ?? []).map(note)])],
    ["Level", [chip.level !== "NormalNPU" && chip.level]],
    ["Network", [chip.networkUnhealthy && `unhealthy, at ${chip.networkLevel}`]],
    ["Unreadable", [unsaid(chip.blind)]],
    ["Withheld", [unsaid(chip.withheld?.detail), withheld && `${withheld}, if nothing confirms the verdict by then`]],
    ["Worked on", [maintenance && `by ${maintenance.who}${maintenance.why ? `: ${maintenance.why}` : ""}`, ends && `its maintenance ends ${ends}`]],
    ["Held back", [heldBack && `its ${heldBack.text}, by the fleet's limit`]],
    ["Also", [...chip.reasons.map((r) => unsaid(r.text)), unsaid(chip.flaps)]],
    ["Faults", chip.faults.map((f) => `${f.code} (${f.level}) since ${clock(Date.parse(f.since), scene.now)}`)],
    ["Counting", chip.progress.map((p) => `${p.code}: ${p.text}`)],
    ["DRA", [heardNow(scene) && chip.slice?.text]],
    ["Units", [
      heardNow(scene) && units?.text, ...(units?.lines ?? []).map(note), chip.vnpusGone && warning(chip.vnpusGone.text),
      ...(chip.unoffered ?? []).map((why) => warning(`not offered: ${why}`)),
    ]],
    ["Used by", units?.tenants.length ? chip.holders.map((h) => !h.pod && !!h.pid && `pid ${h.pid}`) : chip.usedBy],
    ["Conflict", [chip.contestedBy && `several containers hold it: ${chip.contestedBy.join(" and ")}`]],
  ];
}

/**
 * @param {status.Chip} chip
 * @param {Scene} scene
 * @returns {Fact[]}
 */
function proof({ check, lastCheck, probation = [], reasons }, scene) {
  return [
    ["Check", [
      check && `owed since ${clock(Date.parse(check.since), scene.now)}, as ${check.text}${check.why ? `: ${check.why}` : ""}`,
      check?.releases && "a pass also releases the chip",
      check && check.failures > 0 && warning(`failed tries: ${check.failures} of ${Math.max(check.tries, check.failures)}`),
      lastCheck && `${relative(lastCheck.time, scene.now)} it ${lastCheck.text}`,
    ]],
    ["Probation", [
      ...probation.flatMap(({ code, until, text }) => [
        until && warning(`until ${clock(Date.parse(until), scene.now)}, one occurrence of ${code} escalates it again`), text && `${code}: ${text}`,
      ]),
      ...reasons.flatMap(({ code, relapse }) => (relapse?.texts ?? []).map((text) => `${code}: ${text}`)),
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
    ["Part", part ? [
      part.serial && `serial ${part.serial}`, part.dieId && note(`die ${part.dieId}`), part.since && `in this slot since ${clock(Date.parse(part.since), now)}`,
      part.from && `its record came from ${part.from}`, part.asking && "the hub has yet to say whether another node has a record of it",
    ] : []],
    ["Wear", wear ? [
      wear.warning ? warning(wear.warning) : `retired pages: ${wear.retiredPages}`,
      wear.singleBit + wear.multiBit + wear.totalSingleBit + wear.totalMultiBit > 0 &&
        note(`ECC errors since its start: ${wear.singleBit} single-bit, ${wear.multiBit} multi-bit. Over its life: ${wear.totalSingleBit} and ${wear.totalMultiBit}.`),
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
  const back = windowSeconds ? `, which comes back after ${span(windowSeconds * second)}` : "";
  return [
    ["Not reset", [blocked && (heardNow(scene) ? "" : "When last heard: ") + blocked.detail + (ends ? ` (ends ${ends})` : "")]],
    ["Repair", repair ? ["marked", note("Marked means that it will not come back by itself, so it calls for a person.")] : []],
    ["Tokens", tokens && mode !== "off"
      ? [`${tokens.left} of ${tokens.limit}${more ? `, one more ${more}` : ""}`, note(`Each reset of its group takes a token${back}. With none, it is not reset.`)] : []],
  ];
}

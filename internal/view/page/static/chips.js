// The chips in their reset groups, and the details of one.

import { badge, el } from "./dom.js";
import { clock, relative, second, span } from "./time.js";

/**
 * The states, the one that most deserves a look first.
 * @type {status.State[]}
 */
const urgency = ["isolated", "unhealthy", "absent", "blind", "withheld", "resetting", "draining", "degraded", "healthy", "unknown"];

/**
 * The chip that the reader chose, or else the worst.
 * @param {Scene} scene
 */
export function selectedChip({ node, route }) {
  return node.chips.find((c) => String(c.id) === route.chip) ??
    node.chips.toSorted((a, b) => urgency.indexOf(a.state) - urgency.indexOf(b.state))[0];
}

/**
 * On one node, only a healthy chip becomes unknown.
 * @param {status.State} state
 */
const wordsFor = (state) => (state === "unknown" ? "last seen healthy" : state);

/**
 * @param {status.Chip} chip
 * @param {Scene} scene
 */
const stateOf = (chip, { seen }) => seen[chip.id] ?? "unknown";

/** @param {Scene} scene */
export function chips(scene) {
  const { node } = scene;
  /** @type {Map<string, status.Chip[]>} */
  const groups = new Map();
  for (const chip of node.chips) {
    const name = groupName(chip.group);
    groups.set(name, [...(groups.get(name) ?? []), chip]);
  }
  const shown = selectedChip(scene);
  const counts = urgency.flatMap((state) => {
    const count = node.chips.filter((c) => stateOf(c, scene) === state).length;
    return count > 0 ? [badge(state, `${count} ${wordsFor(state)}`)] : [];
  });
  return el("section", { id: "chips" },
    el("div.heading", {}, el("h2", {}, "Chips"), el("div.badges", {}, counts)),
    el("div.groups", { role: "group", "aria-label": "Chips" }, [...groups].map(([name, members]) =>
      el(members.length > 4 || groups.size === 1 ? "div.card.group.wide" : "div.card.group", { "data-key": name },
        el("h3", {}, name), el("div.tiles", {}, members.map((c) => tile(c, c === shown, scene)))))),
    !shown && el("p.card.empty", {}, "The upgrader has not yet judged any chip."));
}

/** @param {number[]} group */
function groupName(group) {
  if (group.length < 2) return group.length === 0 ? "Never reset: group not known" : "Each reset alone";
  const unbroken = group.length > 2 && group.every((id, i) => id - i === group[0]);
  return `Reset together: ${unbroken ? `${group[0]}–${group.at(-1)}` : group.join(", ")}`;
}

/**
 * @param {status.Chip} chip
 * @param {boolean} selected
 * @param {Scene} scene
 */
function tile(chip, selected, scene) {
  const state = stateOf(chip, scene);
  const words = wordsFor(state);
  const hint = (chip.release?.due && !chip.release.obstacle && `ends ${relative(chip.release.due, scene.now)}`) ||
    (chip.repair && "needs repair") || chip.faults[0]?.code || chip.progress[0]?.text || (chip.holders.length > 0 ? "in use" : "");
  return el("button.tile", {
    type: "button", "data-key": chip.name, "data-chip": String(chip.id), "data-state": state,
    "aria-pressed": String(selected), "aria-controls": "details", "aria-label": `${chip.name}, ${words}`,
  }, el("span.number", {}, String(chip.id)), el("span", {}, el("span.state", {}, words), el("span.hint", {}, hint)));
}

/** @param {status.Reason} reason */
function explain({ kind, code, who, why, rule, adopted }) {
  if (kind === "manual") return `by ${who}${why ? `: ${why}` : ""}`;
  if (adopted || !code) return code ? `for ${code}, as the ConfigMap said` : "as the ConfigMap said";
  if (rule?.times) return `${code} occurred ${rule.times} times in ${span((rule.windowSeconds ?? 0) * second)}`;
  return rule ? `${code} lasted over ${span((rule.faultTimeoutSeconds ?? 0) * second)}` : `for ${code}`;
}

/** @param {Scene} scene */
export function details(scene) {
  const chip = selectedChip(scene);
  if (!chip) return undefined;
  const { now } = scene;
  const { release, blocked, tokens } = chip;
  const state = stateOf(chip, scene);
  /** @type {[string, (string | false | undefined)[]][]} */
  const facts = [
    ["Level", [chip.level]],
    ["Network", [chip.networkUnhealthy && `unhealthy, at ${chip.networkLevel}`]],
    ["Unreadable", [chip.blind]],
    ["Withheld", [chip.withheld?.detail, chip.withheldAt && `${relative(chip.withheldAt, now)}, if nothing confirms the verdict by then`]],
    ["Why", chip.reasons.map(explain)],
    ["Release", [release?.due && `${relative(release.due, now)}, if it stays quiet`, release?.detail]],
    ["Faults", chip.faults.map((f) => `${f.code} (${f.level}) for ${span(now - Date.parse(f.since))}`)],
    ["Counting", chip.progress.map((p) => `${p.code}: ${p.text}`)],
    ["Held by", chip.holders.map((h) => h.pod ?? (h.pid ? `pid ${h.pid}` : "an unknown pod"))],
    ["Not reset", [blocked && blocked.detail + (blocked.until ? ` (ends ${relative(blocked.until, now)})` : "")]],
    ["Repair", [chip.repair && (chip.repair.detail === blocked?.detail ? "marked" : `marked: ${chip.repair.detail}`)]],
    ["Tokens", [tokens && `${tokens.left} of ${tokens.limit}${tokens.next ? `, one more ${relative(tokens.next, now)}` : ""}`]],
  ];
  const events = eventsOf(chip, scene);
  return el("aside.card", { id: "details", "aria-label": "The selected chip" },
    el("div.heading", {}, el("h3", {}, chip.name), badge(state, wordsFor(state))),
    el("dl", {}, facts.flatMap(([name, lines]) => lines.some(Boolean)
      ? [el("div", { "data-key": name }, el("dt", {}, name), el("dd", {}, lines.map((line) => line && el("p", {}, line))))] : [])),
    events.length > 0 && el("ol.events", { tabindex: "0", "aria-label": "Its events, newest first" },
      events.map((e) => el("li", {}, el("time", { datetime: e.time }, clock(Date.parse(e.time), now)), el("span", {}, e.text)))));
}

/**
 * The chip's timeline in words, newest first.
 * @param {status.Chip} chip
 * @param {Scene} scene
 */
function eventsOf(chip, { timeline }) {
  const { faults = [], decisions = [], notes = [] } = timeline.lanes[chip.id] ?? {};
  const resets = timeline.resets.filter((r) => r.group.includes(chip.id))
    .map((r) => ({ time: r.finished ?? r.started, text: `reset ${r.outcome ?? "started"}${r.chip === chip.id ? "" : `, for chip ${r.chip}`}` }));
  const journalled = [...faults, ...decisions, ...notes].toSorted((a, b) => a.sequence - b.sequence);
  return [...journalled, ...resets].toSorted((a, b) => Date.parse(a.time) - Date.parse(b.time)).toReversed();
}

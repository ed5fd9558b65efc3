// Turns a chip's events into stretches of time.

import { knownUntil, lastedUntil, triedUntil } from "./known.js";
import { enumWord, t } from "./lang.js";

/** @typedef {{kind: string, from: number, to: number, text: string}} Bar */

const resetKinds = { succeeded: "reset-succeeded", failed: "reset-failed", aborted: "reset-cut", interrupted: "reset-cut" };

const tryKinds = { passed: "check-passed", failed: "check-failed", overridden: "note", "called-off": "note" };

/** @param {status.Level} [level] */
const kindOf = (level) => (level === "ManuallySeparateNPU" ? "isolated" : "raised");

/** The code table may spell a code with leading zeros, and the journal never does. */
const plain = (code = "") => code.replace(/^0+/, "");

/**
 * Pairs each beginning with its end. What stands now is taken from the chip's state, as it may be older than the timeline.
 * @param {status.Chip} chip
 * @param {Scene} scene
 */
export function barsOf(chip, scene) {
  const { lanes = {}, resets = [], tries = [], words } = scene.timeline.answer ?? {};
  const end = knownUntil(scene);
  /** @type {(text: string, code?: string) => string} */
  const titled = (text, code) => {
    const title = scene.node.words?.[plain(code)] ?? words?.[code ?? ""];
    return title ? `${text} [${title}]` : text;
  };
  const { faults = [], decisions = [], notes = [] } = lanes[chip.id] ?? {};
  const bars = turnBars(chip, scene);
  /** @type {Map<string, Bar>} */
  const open = new Map();
  /** @type {(key: string, kind: string, time: string, text: string) => Bar} */
  const begin = (key, kind, time, text) => {
    const bar = open.get(key) ?? { kind, from: Date.parse(time), to: Date.parse(time), text };
    if (!open.has(key)) bars.push(bar);
    open.set(key, bar);
    return bar;
  };
  /** @type {(kind: string, event: page.Event) => void} */
  const moment = (kind, { time, text, code }) => {
    bars.push({ kind, from: Date.parse(time), to: Date.parse(time), text: titled(text, code) });
  };

  for (const e of faults) {
    const key = plain(e.code);
    if (e.event === "notice" || (e.event === "occur" && open.has(key))) moment("fault", e);
    else begin(key, "fault", e.time, titled(e.text, e.code)).to = Date.parse(e.time);
    if (e.event === "recover") open.delete(key);
  }
  for (const e of decisions) {
    if (e.kind === "part") {
      moment("part", e);
      continue;
    }
    const key = [e.rule, e.code].join();
    if (e.kind === "escalation") open.delete(key); // it takes the place of a lower one
    begin(key, kindOf(e.level), e.since ?? e.time, titled(e.since ? (e.level ?? "") : e.text, e.code)).to = Date.parse(e.time);
    if (e.kind === "release") {
      open.delete(key);
      moment("release", e);
    }
  }
  for (const e of notes) moment("note", e);
  for (const f of chip.faults) begin(plain(f.code), "fault", f.since, titled(t("fault %s", f.code), f.code)).to = end;
  for (const r of chip.reasons) begin([r.kind, r.code].join(), kindOf(r.level), r.time, titled(r.level, r.code)).to = end;
  for (const one of tries.filter((each) => each.chip === chip.id)) {
    const from = Date.parse(one.started);
    bars.push({ kind: one.end ? tryKinds[one.end] : "check", from, to: triedUntil(one, scene) ?? from, text: one.text });
  }
  for (const r of resets.filter(({ group }) => group.includes(chip.id))) {
    const kind = r.outcome ? resetKinds[r.outcome] : "reset";
    const text = r.outcome ? t("reset %s", enumWord("OUTCOME_", r.outcome)) : t("reset started");
    bars.push({ kind, from: Date.parse(r.started), to: lastedUntil(r, scene) ?? Date.parse(r.started), text });
  }
  return bars;
}

/**
 * A chip's holds, evictions, maintenances and reboots. The end of a hold is not told if its reset follows.
 * @param {status.Chip} chip
 * @param {Scene} scene
 * @returns {Bar[]}
 */
function turnBars({ id, maintenance }, scene) {
  const { turns = [], resets = [] } = scene.timeline.answer ?? {};
  const end = knownUntil(scene);
  const own = turns.filter(({ chips }) => chips?.includes(id) ?? true);
  const starts = resets.filter(({ group }) => group.includes(id)).map(({ started }) => Date.parse(started));
  const held = scene.node.resets.drains?.some((d) => d.held && d.group.includes(id));
  const bars = own.flatMap(({ time, kind, step, until, text }, i) => {
    const from = Date.parse(time);
    /** @type {(shown: string, to?: number) => Bar[]} */
    const bar = (shown, to = from) => [{ kind: shown, from, to, text }];
    const next = own.find((turn, j) => j > i && turn.kind === kind && turn.step !== "evicted");
    const followed = next ? Date.parse(next.time) : Infinity;
    if (kind === "reboot") return bar("reboot");
    if (kind === "maintenance") return until ? bar("maintenance", Math.min(followed, Date.parse(until), end)) : [];
    if (step !== "began") return step === "ended" ? [] : bar(step === "evicted" ? step : "note");
    const over = Math.min(followed, ...starts.filter((start) => start >= from));
    return bar("held", over < Infinity ? over : held ? end : from);
  });
  // It may be older than the timeline.
  if (maintenance && !bars.some((bar) => bar.kind === "maintenance" && bar.to === end)) {
    bars.push({ kind: "maintenance", from: Date.parse(maintenance.since), to: end, text: t("maintenance") });
  }
  return bars;
}

/**
 * Joins bars of one kind that are too close to be told apart, so that a flood draws no more than the eye can see.
 * @param {Bar[]} bars
 * @param {number} gap the least that stays open
 */
export function joined(bars, gap) {
  /** @type {(Bar & {count: number})[]} */
  const all = [];
  /** @type {Map<string, Bar & {count: number}>} */
  const newest = new Map();
  for (const bar of bars.toSorted((a, b) => a.from - b.from)) {
    const last = newest.get(bar.kind);
    if (last && bar.from - last.to < gap) {
      last.to = Math.max(last.to, bar.to);
      last.count++;
    } else {
      const first = { ...bar, count: 1 };
      all.push(first);
      newest.set(bar.kind, first);
    }
  }
  return all;
}

// One lane a chip, on one axis of time.

import { selectedChip } from "./chips.js";
import { el, place } from "./dom.js";
import { clock, day, hour, minute, second, span } from "./time.js";

/** @typedef {{kind: string, from: number, to: number, text: string}} Bar */

const ranges = Object.entries({ Fit: 0, "15m": 15 * minute, "6h": 6 * hour, "24h": day, "7d": 7 * day });
/** Each divides into four round parts. */
const fits = [20 * second, 40 * second, minute, 2 * minute, 4 * minute, 8 * minute, 20 * minute, hour, 2 * hour, 4 * hour, 8 * hour, day, 2 * day, 4 * day];
const legend = Object.entries({ fault: "fault", raised: "escalated", isolated: "isolated", release: "released", reset: "reset" });

/** @param {Scene} scene */
export function timeline(scene) {
  const { node, now } = scene;
  const range = ranges.find(([name]) => name === scene.route.range)?.[1] ?? 0;
  const lanes = node.chips.map((chip) => ({ chip, bars: barsOf(chip, scene) }));
  const oldest = lanes.flatMap((l) => l.bars).reduce((time, bar) => Math.min(time, bar.from), now);
  const length = range || (oldest < now && fits.find((fit) => fit > now - oldest)) || 7 * day;
  const axis = { from: now - length, to: now };
  const shown = selectedChip(scene);
  const cut = node.chips.filter((c) => scene.timeline.lanes[c.id]?.cut).map((c) => c.name);
  return el("section", { id: "timeline" },
    el("div.heading", {}, el("h2", {}, "Timeline"),
      el("div.legend", {}, legend.map(([kind, word]) => el("span", {}, el("i.bar", { "data-kind": kind }), word))),
      el("div.ranges", { role: "group", "aria-label": "How far back" }, ranges.map(([name, value]) =>
        el("button", { type: "button", "data-range": name, "aria-pressed": String(value === range) }, name)))),
    el("div.card", {},
      lanes.map(({ chip, bars }) => {
        const seen = bars.filter((bar) => bar.to >= axis.from);
        const summary = legend.map(([kind, word]) => `${word}: ${seen.filter((bar) => bar.kind === kind).length}`).join(", ");
        return el(chip === shown ? "div.lane.selected" : "div.lane", { "data-key": chip.name },
          el("span.name", {}, chip.name),
          el("div.track", { role: "img", "aria-label": summary }, seen.map((bar) =>
            el("i.bar", { "data-kind": bar.kind, style: place(bar, axis), title: `${clock(bar.from, now)} ${bar.text}` }))));
      }),
      el("div.lane.axis", { "data-key": "axis" }, el("span", {}),
        el("div", {}, [4, 3, 2, 1, 0].map((n) => el("span", {}, n ? `−${span((n * length) / 4)}` : "now")))),
      scene.timeline.partial && el("p.muted", {}, "Still reading the journal: the newest events are missing."),
      cut.length > 0 && el("p.muted", {}, `Only the newest events of ${cut.join(", ")} are drawn. npuguard history has them all.`)));
}

/** @param {status.Level} [level] */
const kindOf = (level) => (level === "ManuallySeparateNPU" ? "isolated" : "raised");

/** The code table may spell a code with leading zeros, and the journal never does. */
const plain = (code = "") => code.replace(/^0+/, "");

/**
 * Pairs each beginning with its end. What stands now is taken from the chip's state, as it may be older than the timeline.
 * @param {status.Chip} chip
 * @param {Scene} scene
 */
function barsOf(chip, { timeline: { lanes, resets }, now }) {
  const { faults = [], decisions = [] } = lanes[chip.id] ?? {};
  /** @type {Bar[]} */
  const bars = [];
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
  const moment = (kind, { time, text }) => {
    bars.push({ kind, from: Date.parse(time), to: Date.parse(time), text });
  };

  for (const e of faults) {
    const key = plain(e.code);
    if (e.event === "notice" || (e.event === "occur" && open.has(key))) moment("fault", e);
    else begin(key, "fault", e.time, e.text).to = Date.parse(e.time);
    if (e.event === "recover") open.delete(key);
  }
  for (const e of decisions) {
    const key = [e.rule, e.code].join();
    if (e.kind === "escalation") open.delete(key); // it takes the place of a lower one
    begin(key, kindOf(e.level), e.since ?? e.time, e.since ? (e.level ?? "") : e.text).to = Date.parse(e.time);
    if (e.kind === "release") {
      open.delete(key);
      moment("release", e);
    }
  }
  for (const f of chip.faults) begin(plain(f.code), "fault", f.since, `fault ${f.code}`).to = now;
  for (const r of chip.reasons) begin([r.kind, r.code].join(), kindOf(r.level), r.time, r.level).to = now;
  for (const r of resets.filter(({ group }) => group.includes(chip.id))) {
    bars.push({ kind: "reset", from: Date.parse(r.started), to: r.finished ? Date.parse(r.finished) : now, text: `reset ${r.outcome ?? "under way"}` });
  }
  return bars;
}

// One lane a chip, on one axis of time.

import { barsOf, joined } from "./bars.js";
import { el, place } from "./dom.js";
import { heardNow, knownUntil } from "./known.js";
import { t } from "./lang.js";
import { chipsNamed } from "./next.js";
import { clock, day, hour, minute, second, span } from "./time.js";

/** @type {[name: string, length: number, label: string][]} */
const ranges = [
  ["Fit", 0, t("Fit")], ["15m", 15 * minute, t("%dm", 15)], ["6h", 6 * hour, t("%dh", 6)], ["24h", day, t("%dh", 24)], ["7d", 7 * day, t("%dd", 7)],
];
/** Each divides into four round parts. */
const fits = [20 * second, 40 * second, minute, 2 * minute, 4 * minute, 8 * minute, 20 * minute, hour, 2 * hour, 4 * hour, 8 * hour, day, 2 * day, 4 * day];
const legend = Object.entries({
  fault: t("fault"), raised: t("escalated"), isolated: t("isolated"), release: t("released"),
  reset: t("reset started"), "reset-succeeded": t("reset succeeded"), "reset-failed": t("reset failed"), "reset-cut": t("reset cut short"),
  check: t("check started"), "check-passed": t("check passed"), "check-failed": t("check not passed"), part: t("part changed"),
  held: t("held"), evicted: t("pods evicted"), maintenance: t("maintenance"), reboot: t("reboot"), note: t("note"),
});
const finest = 60; // a lane has about this many bars of one kind at most

/** @param {Scene} scene */
export function timeline(scene) {
  const { node, now } = scene;
  const range = ranges.find(([name]) => name === scene.route.range)?.[1] ?? 0;
  const lanes = node.chips.map((chip) => ({ chip, bars: barsOf(chip, scene) }));
  const oldest = lanes.flatMap((l) => l.bars).reduce((time, bar) => Math.min(time, bar.from), now);
  const length = range || (oldest < now && fits.find((fit) => fit > now - oldest)) || 7 * day;
  const axis = { from: now - length, to: now };
  return el("section", { id: "timeline", "data-key": "timeline" },
    el("div.heading", {}, el("h2", {}, t("Timeline")),
      el("div.ranges", { role: "group", "aria-label": t("How far back") }, ranges.map(([name, value, label]) =>
        el("button", { type: "button", "data-range": name, "aria-pressed": String(value === range) }, label)))),
    el("div.card", {},
      lanes.map(({ chip, bars }) => lane(chip, bars.filter((bar) => bar.to >= axis.from), axis, scene)),
      el("div.lane.axis", { "data-key": "axis" }, el("span", {}),
        el("div", {}, [4, 3, 2, 1, 0].map((n) => el("span", {}, n ? `−${span((n * length) / 4)}` : t("now"))))),
      el("div.legend", {}, legend.map(([kind, word]) => el("span", {}, el("i.bar", { "data-kind": kind, "aria-hidden": "true" }), word))),
      gaps(axis, scene).map((text) => text && el("p.muted.note", {}, text))));
}

/**
 * @param {status.Chip} chip
 * @param {import("./bars.js").Bar[]} bars
 * @param {{from: number, to: number}} axis
 * @param {Scene} scene
 */
function lane(chip, bars, axis, scene) {
  const { selected, now } = scene;
  const summary = legend.flatMap(([kind, word]) => {
    const count = bars.filter((bar) => bar.kind === kind).length;
    return count > 0 ? [t("%s: %s", word, String(count))] : [];
  });
  return el(chip === selected ? "div.lane.selected" : "div.lane", { "data-key": chip.name },
    el("span.name", {}, chip.name),
    el("div.track", { role: "img", "aria-label": summary.join(", ") || t("nothing drawn") },
      joined(bars, (axis.to - axis.from) / finest).map((bar) => el("i.bar", {
        "data-kind": bar.kind, style: place(bar, axis), title: `${clock(bar.from, now)} ${bar.count > 1 ? t("%s, and %d more", bar.text, bar.count - 1) : bar.text}`,
      })),
      !heardNow(scene) && el("i.unheard", { style: place({ from: knownUntil(scene), to: now }, axis), title: t("not known") })));
}

/**
 * Says where an empty lane does not mean that nothing happened.
 * @param {{from: number}} axis
 * @param {Scene} scene
 */
function gaps(axis, { timeline: { answer, trouble }, node, now }) {
  const cut = node.chips.filter((c) => answer?.turnsCut || answer?.lanes[c.id]?.cut).map((c) => c.id);
  return [
    trouble ? t("Events are missing: %s.", trouble) : (!answer || answer.partial) && t("Still reading the journal: events are missing."),
    answer?.since && Date.parse(answer.since) > axis.from &&
      t("Events are drawn from %s on. A chip's history may reach further back.", clock(Date.parse(answer.since), now)),
    cut.length > 0 && t("Only the newest events are drawn for %s. Select a chip for its history.", chipsNamed(cut)),
  ];
}

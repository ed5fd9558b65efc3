// Each try of a check, with its plugins.

import { badge, el } from "./dom.js";
import { heardNow, triedUntil } from "./known.js";
import { listed, t } from "./lang.js";
import { clock, relative, took } from "./time.js";
import { hookRow, waterfall } from "./waterfall.js";

/** @type {Record<status.CheckEnd, [tone: string, word: string]>} */
const ends = {
  "": ["unknown", t("ended")], passed: ["ok", t("passed")], failed: ["failed", t("not passed")],
  overridden: ["aborted", t("let off")], "called-off": ["aborted", t("let off")],
};

/** @param {Scene} scene */
export function checks(scene) {
  const list = scene.timeline.answer?.tries?.toReversed() ?? [];
  const { checkers } = scene.node;
  return list.length > 0 && el("section", { id: "checks", "data-key": "checks" },
    el("div.heading", {}, el("h2", {}, t("Checks")), checkers && el("span.muted", {}, t("A chip returns once it has passed %s", listed(checkers)))),
    list.map((one, i) => card(one, i === 0, scene)));
}

/**
 * @param {page.Try} one
 * @param {boolean} newest
 * @param {Scene} scene
 */
function card(one, newest, scene) {
  const { node, now } = scene;
  const started = Date.parse(one.started);
  const until = triedUntil(one, scene);
  const [tone, word] = one.end ? ends[one.end] : ["checking", until && heardNow(scene) ? t("under way") : t("end not known")];
  return el("details.card.check", { "data-key": one.id, open: newest ? "" : undefined },
    el("summary", {},
      el("strong", {}, node.chips.find((c) => c.id === one.chip)?.name ?? t("chip %s", String(one.chip))), badge(tone, word),
      el("span.muted", {}, until !== undefined && took(until - started)),
      el("time.muted", { datetime: one.started }, `${clock(started, now)} · ${relative(one.started, now)}`)),
    el("div", {}, one.end && one.end !== "passed" && el("p.error", {}, t("It %s", one.text))),
    waterfall(one.hooks.map(hookRow), scene));
}

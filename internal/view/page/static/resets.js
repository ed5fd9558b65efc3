// Each reset as a waterfall of its steps and hooks.

import { badge, el } from "./dom.js";
import { heardNow, knownUntil, lastedUntil } from "./known.js";
import { enumWord, listed, t } from "./lang.js";
import { clock, relative, took } from "./time.js";
import { hookRow, waterfall } from "./waterfall.js";
import { resetStepWord } from "./words.js";

/** @typedef {import("./waterfall.js").Row} Row */

/** @param {Scene} scene */
export function resets(scene) {
  const { mode, tokens } = scene.node.resets;
  const { answer } = scene.timeline;
  const list = answer?.resets.toReversed() ?? [];
  const how = t("Mode: %s", enumWord("RESET_MODE_", mode));
  const budget = mode !== "off" && tokens ? t("%s; the node has %d of %d resets left", how, tokens.left, tokens.limit) : how;
  const none = answer?.since && !answer.partial
    ? t("None in the journal since %s.", clock(Date.parse(answer.since), scene.now)) : t("None has been read from the journal.");
  return el("section", { id: "resets", "data-key": "resets" },
    el("div.heading", {}, el("h2", {}, t("Resets")), el("span.muted", {}, budget)),
    list.length > 0 ? list.map((r, i) => card(r, i === 0, scene)) : el("p.card.empty", {}, none));
}

/**
 * The steps in order, each followed by the hooks that it waited for.
 * @param {page.Reset} reset
 * @param {Scene} scene
 */
function rowsOf(reset, scene) {
  const { node, steps } = scene;
  const now = knownUntil(scene);
  const current = !reset.outcome && node.resets.current?.id === reset.id ? node.resets.current : undefined;
  /** @type {Row[]} */
  const rows = ((current ? steps : reset.steps) ?? []).map(({ name, started, finished, error }) => {
    const state = error ? "failed" : ["idle wait", "drain"].includes(name) ? "idle" : "resetting";
    return { name, from: Date.parse(started), to: Date.parse(finished), error, state };
  });
  if (current) rows.push({ name: `${resetStepWord(enumWord("RESET_PHASE_", current.phase ?? ""))}…`, from: rows.at(-1)?.to ?? now, to: now, state: "waiting" });
  for (const hook of reset.hooks) {
    const after = rows.findLastIndex((row) => row.name === `await ${hook.hook}` || row.hook?.hook === hook.hook);
    rows.splice(after < 0 ? rows.length : after + 1, 0, hookRow(hook));
  }
  return rows.map((row) => ({ ...row, name: resetStepWord(row.name) }));
}

/**
 * @param {page.Reset} reset
 * @param {boolean} newest
 * @param {Scene} scene
 */
function card(reset, newest, scene) {
  const { node, now } = scene;
  const started = Date.parse(reset.started);
  const until = lastedUntil(reset, scene);
  const chip = node.chips.find((c) => c.id === reset.chip)?.name ?? t("chip %s", String(reset.chip));
  const word = reset.outcome ? enumWord("OUTCOME_", reset.outcome) : until && heardNow(scene) ? t("under way") : t("end not known");
  return el("details.card.reset", { "data-key": reset.id, open: newest ? "" : undefined },
    el("summary", {},
      el("strong", {}, chip), badge(reset.outcome || "resetting", word),
      el("span.muted", {}, [reset.order?.text, listed(reset.codes), until !== undefined && took(until - started)].filter(Boolean).join(" · ")),
      el("time.muted", { datetime: reset.started }, `${clock(started, now)} · ${relative(reset.started, now)}`)),
    el("div", {}, [reset.error, ...(reset.notes ?? [])].map((text) => text && el("p.error", {}, text))),
    waterfall(rowsOf(reset, scene), scene),
    el("p.muted.ids", {}, t("Chips %s", listed(reset.group)), reset.traceId && [` · ${t("trace")} `, el("code", {}, reset.traceId)]));
}

// Steps and hooks as rows on one axis of time. A hook's row opens to its output.

import { el, place } from "./dom.js";
import { enumWord, t } from "./lang.js";
import { output } from "./output.js";
import { took } from "./time.js";

/** @typedef {{name: string, from: number, to: number, state: string, error?: string, hook?: page.Hook}} Row */

/**
 * @param {page.Hook} hook
 * @returns {Row}
 */
export function hookRow(hook) {
  const { outcome } = hook;
  const state = outcome === "ok" ? "ok" : outcome === "deferred" ? "waiting" : "failed";
  const error = outcome === "ok" ? undefined : enumWord("HOOK_OUTCOME_", outcome);
  return { name: `${hook.hook} ${hook.plugin}`, from: Date.parse(hook.started), to: Date.parse(hook.finished), state, error, hook };
}

/**
 * @param {Row[]} rows
 * @param {Scene} scene
 */
export function waterfall(rows, scene) {
  const axis = { from: Math.min(...rows.map((r) => r.from)), to: Math.max(...rows.map((r) => r.to)) };
  return el("div.waterfall", {}, rows.map((row) => line(row, axis, scene)));
}

/**
 * @param {Row} row
 * @param {{from: number, to: number}} axis
 * @param {Scene} scene
 */
function line(row, axis, { local, outputs }) {
  const at = row.hook?.outputAt;
  const cells = [
    el(row.hook?.awaited ? "span.name.awaited" : "span.name", {}, row.name,
      at !== undefined && el("span.more", {}, local ? t("output") : t("output only on loopback"))),
    el("span.track", {}, el("i.bar", { "data-state": row.state, style: place(row, axis) })),
    el("span.took", {}, took(row.to - row.from)),
    row.error && el("span.error", {}, row.error),
  ];
  if (at === undefined || !local) return el("div.step", {}, cells);
  return el("details", { "data-key": `output ${at}`, "data-output": String(at) },
    el("summary.step", {}, cells), output(outputs.get(at)));
}

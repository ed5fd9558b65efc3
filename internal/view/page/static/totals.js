// The fleet's nodes and chips, counted. Each count leads to what it counts.

import { badge, el } from "./dom.js";
import { t, tn } from "./lang.js";
import { href } from "./route.js";
import { stateWord } from "./words.js";

/** @type {Record<string, string>} */
const tones = { current: "ok", behind: "waiting", silent: "failed", flapping: "degraded" };

/**
 * The state whose colour a standing or a state has.
 * @param {string} word
 */
export const toneOf = (word) => tones[word] ?? word;

/**
 * Without a fresh answer nothing vouches for the good news, so it is counted as unknown.
 * @param {Record<string, number>} counts
 * @param {string} good
 */
const doubted = (counts, good) => ({ ...counts, [good]: 0, unknown: (counts.unknown ?? 0) + (counts[good] ?? 0) });

/**
 * @param {string} id
 * @param {string} noun
 * @param {Record<string, number>} counts
 */
function total(id, noun, counts) {
  const parts = Object.entries(counts).filter(([, count]) => count > 0).toSorted((a, b) => b[1] - a[1]);
  const sum = parts.reduce((all, [, count]) => all + count, 0);
  return el("div.card", { id },
    el("div.heading", {}, el("h2", {}, noun), el("span.number", {}, `${sum}`)),
    el("div.shares", { "aria-hidden": "true" }, parts.map(([word, count]) => el("span", { "data-state": toneOf(word), style: `flex-grow: ${count}` }))),
    el("div.badges", {}, parts.map(([word, count]) =>
      el("a.target", { "data-key": word, href: href({ q: stateWord(word) }) }, badge(toneOf(word), t("%d %s", count, stateWord(word)))))));
}

/** @param {FleetScene} scene */
export function policies({ policies: uses, morePolicies }) {
  return uses.length > 0 && el("section.badges", { id: "policies", "aria-label": t("Policies in force") },
    el("strong", { "data-key": "label" }, tn(uses.length, "Policy", "Policies")),
    uses.map(({ hash, nodes }) =>
      el("a.target", { "data-key": hash, href: href({ q: hash }) }, el("span.badge", {}, t("%s on %s", hash, tn(nodes, "%d node", "%d nodes", nodes))))),
    morePolicies > 0 && el("span.muted", { "data-key": "more" }, t("and %d more", morePolicies)));
}

/** @param {FleetScene} scene */
export function totals({ nodes, chips, live }) {
  return el("section.groups", { "aria-label": t("Totals") },
    total("nodes-total", t("Nodes"), live ? nodes : doubted(nodes, "current")), total("chips-total", t("Chips"), live ? chips : doubted(chips, "healthy")));
}

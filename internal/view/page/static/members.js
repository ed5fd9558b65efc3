// The list of nodes, one page of it at a time.

import { el } from "./dom.js";
import { t } from "./lang.js";
import { row } from "./member.js";
import { href } from "./route.js";

/**
 * @param {string} id
 * @param {string} heading
 * @param {status.Match[]} list
 * @param {FleetScene} scene
 */
function part(id, heading, list, scene) {
  return list.length > 0 && el("section", { id, "data-key": id },
    el("div.heading", {}, el("h2", {}, heading)), el("ol", {}, list.map((m) => row(m, scene))));
}

/**
 * What to say where the first node that needs attention would be.
 * @param {FleetScene} scene
 */
function calm({ filter, found, needy, live }) {
  if (filter || needy > 0) return undefined;
  if (!live) return t("Whether a node needs attention is not known.");
  return found > 0 ? t("No node needs attention.") : t("The hub has heard of no node. Each is listed here once its bus has joined the hub.");
}

/** @param {FleetScene} scene */
function pages({ filter: q, from, rows, found, pageSize }) {
  /** @type {(key: string, text: string, start: number) => HTMLElement} */
  const link = (key, text, start) => el("a.target", { "data-key": key, href: href({ q, from: start > 0 ? String(start) : undefined }) }, text);
  const end = from + rows.length;
  return found > rows.length && el("nav", { id: "pages", "data-key": "pages", "aria-label": t("Pages of the list") },
    from > 0 && link("Previous", t("Previous page"), from - pageSize),
    el("span.muted", { "data-key": "place" }, t("Nodes %d–%d of %d", from + 1, end, found)),
    end < found && link("Next", t("Next page"), end));
}

/** @param {FleetScene} scene */
export function members(scene) {
  const { rows, from, found, needy } = scene;
  const first = Math.max(needy - from, 0);
  const words = calm(scene);
  return el("div", { id: "members" },
    words && el("p.card.empty", { "data-key": "calm" }, words),
    part("attention", t("Needing attention: %d", needy), rows.slice(0, first), scene),
    part("others", t("Other nodes: %d", found - needy), rows.slice(first), scene),
    pages(scene));
}

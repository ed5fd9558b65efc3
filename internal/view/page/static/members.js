// The list of nodes, one page of it at a time.

import { el } from "./dom.js";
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
  if (!live) return "Whether a node needs attention is not known.";
  return found > 0 ? "No node needs attention." : "The hub has heard of no node. Each is listed here once its bus has joined the hub.";
}

/** @param {FleetScene} scene */
function pages({ filter: q, from, rows, found, pageSize }) {
  /** @type {(text: string, start: number) => HTMLElement} */
  const link = (text, start) => el("a.target", { "data-key": text, href: href({ q, from: start > 0 ? String(start) : undefined }) }, text);
  const end = from + rows.length;
  return found > rows.length && el("nav", { id: "pages", "data-key": "pages", "aria-label": "Pages of the list" },
    from > 0 && link("Previous", from - pageSize),
    el("span.muted", { "data-key": "place" }, `Nodes ${from + 1}–${end} of ${found}`),
    end < found && link("Next", end));
}

/** @param {FleetScene} scene */
export function members(scene) {
  const { rows, from, found, needy } = scene;
  const first = Math.max(needy - from, 0);
  const words = calm(scene);
  return el("div", { id: "members" },
    words && el("p.card.empty", { "data-key": "calm" }, words),
    part("attention", `Needing attention: ${needy}`, rows.slice(0, first), scene),
    part("others", `Other nodes: ${found - needy}`, rows.slice(first), scene),
    pages(scene));
}

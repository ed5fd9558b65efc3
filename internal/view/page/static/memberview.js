// One node of the fleet: the view of its own page, with a way back to the list.

import { el } from "./dom.js";
import { t } from "./lang.js";
import { nodeView } from "./nodeview.js";
import { href } from "./route.js";

/**
 * @param {string} name as the address has it, so it may be no node's
 * @returns {View}
 */
export function memberView(name) {
  const view = nodeView(`nodes/${encodeURIComponent(name)}/`);
  return {
    ...view,
    draw(route, freshness) {
      const drawing = view.draw(route, freshness) ?? { name, title: el("div", {}, el("h1", {}, name)), main: el("main", {}) };
      const back = el("a.target", { id: "back", "data-key": "back", href: href({ q: route.q, from: route.from }) }, `‹ ${t("Fleet")}`);
      drawing.title.prepend(back);
      return drawing;
    },
  };
}

// The view of one node and its chips, on the node's own page or the fleet's. It reads chip and range in the route.

import { ask } from "./ask.js";
import { chips, details } from "./chips.js";
import { el } from "./dom.js";
import { moveFocus } from "./keys.js";
import { notices, services, title } from "./node.js";
import { fetchOutputs, takeKey } from "./output.js";
import { resets } from "./resets.js";
import { amend, go } from "./route.js";
import { timeline } from "./timeline.js";

/**
 * The part of the route that a button sets.
 * @param {HTMLElement} button
 * @returns {Route}
 */
const choiceOf = ({ dataset: { chip, range } }) => ({ ...(chip && { chip }), ...(range && { range }) });

/**
 * @param {string} base of its questions, under data/: empty, or ending in a slash
 * @returns {View}
 */
export function nodeView(base) {
  /** @type {page.Look | undefined} */
  let look;
  /** @type {page.Timeline | undefined} */
  let past;
  let version = "";
  /** @type {Map<number, string>} */
  const outputs = new Map();

  return {
    subject: "node",

    async refresh() {
      const answer = await (await ask(`${base}node`)).json();
      const response = await ask(`${base}timeline`, past ? { "If-None-Match": version } : {});
      if (response.status !== 304) past = await response.json();
      version = response.headers.get("ETag") ?? version;
      look = answer;
    },

    draw(route, { live, age }) {
      if (!look || !past) return undefined;
      /** @type {Scene} */
      const scene = { ...look, now: Date.parse(look.node.time) + age, live, timeline: past, route, outputs };
      return {
        name: look.node.node, title: title(scene), doubt: look.node.stale,
        main: el("main", {}, notices(scene), chips(scene), details(scene), timeline(scene), resets(scene), services(scene)),
      };
    },

    on: {
      click({ target }) {
        const button = target instanceof Element && target.closest("button");
        if (button) go(choiceOf(button));
      },
      keydown(event) {
        const to = moveFocus(event);
        if (to) amend(choiceOf(to));
      },
      toggle: () => fetchOutputs(outputs),
      submit(event) {
        takeKey(event);
        return fetchOutputs(outputs);
      },
    },
  };
}

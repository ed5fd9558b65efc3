// The view of one node and its chips, on the node's own page or the fleet's. It reads chip and range in the route.

import { ask } from "./ask.js";
import { background } from "./background.js";
import { checks } from "./checks.js";
import { chips, selectedChip } from "./chips.js";
import { details, revealDetails } from "./details.js";
import { el } from "./dom.js";
import { moveFocus } from "./keys.js";
import { doubtOf, heardNow, knownUntil } from "./known.js";
import { t } from "./lang.js";
import { notices, services, title } from "./node.js";
import { fetchOutputs, takeKey } from "./output.js";
import { resets } from "./resets.js";
import { amend, go } from "./route.js";
import { switchSection } from "./switches.js";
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
  /** @type {(path: string) => Pending<page.Timeline>} */
  const timelineAt = background();
  /** @type {(path: string) => Pending<page.Story>} */
  const storyAt = background();
  /** @type {Map<number, string>} */
  const outputs = new Map();

  return {
    asOf: (time) => t("This is the node as of %s.", time),

    async refresh(route) {
      const first = !look;
      look = await (await ask(`${base}node`)).json();
      if (first && route.chip) requestAnimationFrame(revealDetails);
    },

    draw(route, { live, age }) {
      if (!look) return undefined;
      const { node } = look;
      const selected = selectedChip(node, route);
      /** @type {Scene} */
      const scene = {
        ...look, now: Date.parse(node.time) + age, live, route, selected, outputs,
        timeline: timelineAt(`${base}timeline`), story: selected && storyAt(`${base}chips/${selected.id}`),
      };
      return {
        name: route.chip && selected ? t("%s on %s", selected.name, node.node) : node.node, title: title(scene), doubt: doubtOf(node),
        age: heardNow(scene) ? undefined : scene.now - knownUntil(scene),
        main: el("main", {}, notices(scene), chips(scene), details(scene), switchSection(scene), timeline(scene), checks(scene), resets(scene), services(scene)),
      };
    },

    on: {
      click({ target }) {
        const button = target instanceof Element && target.closest("button");
        if (!button) return;
        go(choiceOf(button));
        if (button.dataset.chip) revealDetails();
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

// One chip's history, in the server's words.

import { el } from "./dom.js";
import { t } from "./lang.js";
import { clock } from "./time.js";

/** @param {Scene} scene */
export function chipHistory({ story, now, node }) {
  const { lines = [], notes = [] } = story?.answer ?? {};
  const trouble = story?.trouble &&
    (story.answer ? t("Cannot read newer events: %s.", story.trouble) : t("Cannot read its history: %s.", story.trouble));
  return el("div.history", { "data-key": "history", role: "region", tabindex: "0", "aria-label": t("Its history, newest first") },
    el("p.muted", {}, trouble || (!story?.answer && t("Reading its history…"))),
    el("ol.events", {}, lines.toReversed().map(({ time, text, expected, code, words }) => {
      const title = node.words?.[code ?? ""] ?? words;
      return el(expected ? "li.muted" : "li", {}, el("time", { datetime: time }, clock(Date.parse(time), now)),
        el("span", {}, text, title && el("span.muted", {}, ` [${title}]`)));
    })),
    notes.map((note) => el("p.muted", {}, note)));
}

// The switch chips that join an A3 node's NPUs.

import { badge, el } from "./dom.js";
import { space, t } from "./lang.js";
import { relative } from "./time.js";

// A switch chip that is cut off has dozens. "npuguard why switches" has the rest.
const maxFaults = 8;

/**
 * Says that the chips' states are not the whole of it. Switches that are unknown as all else is stale need no notice.
 * @param {status.Node} node
 */
export function switchNotice({ switches, stale }) {
  if (!switches || switches.state === "healthy" || (switches.state === "unknown" && stale)) return undefined;
  return el("p.notice", { "data-state": switches.state === "unknown" ? "waiting" : switches.state },
    el("strong", {}, t("The switches %s.", switches.text)), switches.effect && space + t("Whatever its chips' states, %s.", switches.effect));
}

/** @param {Scene} scene */
export function switchSection({ node: { switches: all }, live, now }) {
  if (!all) return undefined;
  const more = all.faults.length - maxFaults;
  return el("section", { id: "switches", "data-key": "switches" },
    el("div.heading", {}, el("h2", {}, t("Switches")), badge(!live && all.state === "healthy" ? "unknown" : all.state)),
    (all.faults.length > 0 || all.pollingOnly) && el("div.card", {},
      all.faults.slice(0, maxFaults).map(({ code, level, text, since, maskedBy, unlisted }) => el("p", {},
        el("code", {}, code), " ", el("strong", {}, level), ` ${text}`,
        el("span.muted", {}, [since && relative(since, now), maskedBy && t("in a reset"), unlisted && t("unlisted")].map((fact) => fact && ` · ${fact}`)))),
      more > 0 && el("p.muted", {}, t("and %d more: npuguard why switches lists them", more)),
      all.pollingOnly && el("p.muted", {}, t("Their faults are found by polling alone: %s", all.pollingOnly))));
}

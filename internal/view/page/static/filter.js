// The box in which the fleet is filtered. The address holds its text, and the server does the finding.

import { el } from "./dom.js";
import { t, tn } from "./lang.js";
import { amend, go, route } from "./route.js";

/** @param {FleetScene} scene */
function outcome({ filter: text, refusal, found, live, route: { q = "" } }) {
  if (!live && text !== q) return t("Cannot filter while no answer comes. This is the last list that did.");
  if (refusal) return t("Cannot filter: %s.", refusal);
  return text && (found ? tn(found, "%d node matches “%s”.", "%d nodes match “%s”.", found, text) : t("No node matches “%s”.", text));
}

/** @param {FleetScene} scene */
export function filter(scene) {
  const label = t("Filter by node, chip, code or state");
  return el("section", { id: "search", role: "search" },
    el("input", {
      id: "filter", type: "search", value: scene.route.q ?? "", autocapitalize: "off", autocomplete: "off", spellcheck: "false",
      placeholder: label, "aria-label": label, "aria-describedby": "examples",
    }),
    el("p.muted", { id: "examples" },
      t("Such as: worker-3 · chip 12 · Ascend910-12 · 0x80e18005 · isolated · checking · worn · reboot · person · silent · a serial number · a policy's hash. Words combine.")),
    el(scene.refusal ? "p.error" : "p", { id: "found", role: "status" }, outcome(scene)));
}

/**
 * A search is one step for Back, however many keys it takes.
 * @param {Event} event
 */
export function takeFilter({ target }) {
  if (target instanceof HTMLInputElement) (route().q ? amend : go)({ q: target.value, from: undefined });
}

// Once it has been typed in, a box no longer follows its attribute, so Back and links must set it.
addEventListener("hashchange", () => {
  const box = document.getElementById("filter");
  const { q = "" } = route();
  if (box instanceof HTMLInputElement && box.value !== q) box.value = q;
});

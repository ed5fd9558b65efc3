// What a hook printed, for whoever has a key. The key is kept in memory alone, and sent with no other request.

import { el } from "./dom.js";
import { t } from "./lang.js";
import { ask, cause } from "./ask.js";

let key = "";
let trouble = "";

/** @param {string | undefined} text the output, once it has been fetched */
export function output(text) {
  if (text !== undefined || key) return el("pre", { tabindex: "0" }, text ?? t("Fetching…"));
  const [before, after] = t("Run %s on the node, paste the key here and press Enter: ", "\n").split("\n");
  return el("form.ids", {},
    el("label", {}, before, el("code", {}, "npuguard page-key"), after,
      el("input", { type: "password", autocomplete: "off", required: "", pattern: "\\s*[0-9a-f\\-]{1,64}\\s*" })),
    el("p.error", { role: "alert" }, trouble));
}

/**
 * Takes the key from a form that was sent.
 * @param {Event} event
 */
export function takeKey(event) {
  event.preventDefault();
  if (event.target instanceof HTMLFormElement) key = event.target.querySelector("input")?.value.trim() ?? "";
}

/**
 * Fetches each output that is open and not yet here.
 * @param {Map<number, string>} outputs
 */
export async function fetchOutputs(outputs) {
  const wanted = Array.from(document.querySelectorAll("details[open][data-output]"), (e) => Number(e.getAttribute("data-output")));
  if (!key) return;
  await Promise.all(wanted.filter((at) => !outputs.has(at)).map(async (at) => {
    try {
      outputs.set(at, await (await ask(`output/${at}`, { Authorization: `Bearer ${key}` })).json());
      trouble = "";
    } catch (error) {
      key = "";
      trouble = t("Cannot fetch the output: %s.", cause(error));
    }
  }));
}

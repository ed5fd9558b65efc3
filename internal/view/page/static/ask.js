// Asks the server that the page came from.

import { lang, t } from "./lang.js";
import { second } from "./time.js";

/** Longer than the server waits for the bus or the hub, so that its reason is heard. */
export const patience = 6 * second;

class Refusal extends Error {}

/**
 * @param {string} path under data/
 * @param {Record<string, string>} [headers]
 */
export async function ask(path, headers) {
  const query = lang === "en" ? "" : `${path.includes("?") ? "&" : "?"}lang=${lang}`;
  const response = await fetch(`data/${path}${query}`, { headers, signal: AbortSignal.timeout(patience) });
  if (!response.ok && response.status !== 304) throw new Refusal((await response.text()).trim().slice(0, 200));
  return response;
}

/**
 * Why a question got no answer, in words.
 * @param {unknown} error
 */
export const cause = (error) => (error instanceof Refusal && error.message) || t("npuguard does not answer");

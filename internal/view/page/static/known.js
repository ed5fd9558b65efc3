// What the page may still say of an answer. The server withdraws good news when a service stops.
// These do the same when the server itself does, and as time passes between two answers.

import { t } from "./lang.js";
import { relative } from "./time.js";

/**
 * @param {status.Chip} chip
 * @param {Scene} scene
 * @returns {status.State}
 */
export function stateOf(chip, { seen, live }) {
  const state = seen[chip.id] ?? "unknown";
  return !live && state === "healthy" ? "unknown" : state;
}

/**
 * Whether the services' answers are from now. Through the hub they are the last that it heard.
 * @param {Scene} scene
 */
export const heardNow = ({ live, node }) => live && (node.hub?.standing ?? "current") === "current";

/**
 * A time to come, such as "in 3h". Undefined once it has passed, or if nothing is known to be there to keep it.
 * @param {string | undefined} time
 * @param {Scene} scene
 */
export const promise = (time, scene) => (time && heardNow(scene) && Date.parse(time) > scene.now ? relative(time, scene.now) : undefined);

/**
 * Up to when the answer tells what lasts.
 * @param {Scene} scene
 */
export const knownUntil = (scene) => (heardNow(scene) ? scene.now : Date.parse(scene.node.hub?.heard ?? scene.node.time));

/**
 * Up to when a reset is known to have lasted. Undefined if its end was not read, and the node does not have it under way.
 * @param {page.Reset} reset
 * @param {Scene} scene
 */
export function lastedUntil({ id, finished }, scene) {
  if (finished) return Date.parse(finished);
  return scene.node.resets.current?.id === id ? knownUntil(scene) : undefined;
}

/**
 * The same of a try of a check. A chip has one at a time, so only its newest can be running.
 * @param {page.Try} one
 * @param {Scene} scene
 */
export function triedUntil(one, scene) {
  if (one.finished) return Date.parse(one.finished);
  const newest = scene.timeline.answer?.tries?.findLast(({ chip }) => chip === one.chip);
  return one === newest && scene.node.chips.some((c) => c.id === one.chip && c.check?.started) ? knownUntil(scene) : undefined;
}

/**
 * Why a fresh answer may not be how the chips are now.
 * @param {status.Node} node
 */
export function doubtOf({ stale, blind, chips }) {
  const unread = blind || (chips.length > 0 && chips.every((c) => c.blind));
  return stale || (unread ? t("no chip can be read") : undefined);
}

// Notices of what is being done to bring chips back, and of what waits for a person.

import { el } from "./dom.js";
import { promise } from "./known.js";
import { listed, space, t, tn } from "./lang.js";
import { chipsNamed, inTheWay } from "./next.js";
import { relative } from "./time.js";

/** @type {(state: string, headline: string, ...sentences: (string | false | undefined)[]) => HTMLElement} */
const notice = (state, headline, ...sentences) =>
  el("p.notice", { "data-state": state }, el("strong", {}, headline), sentences.map((text) => text && space + text));

/**
 * @param {status.Brake} brake
 * @param {number} now
 */
export function brakeNotice({ since, chips, nodes }, now) {
  const count = tn(chips, "%d chip", "%d chips", chips);
  return el("p.notice", { "data-state": "failed" },
    el("strong", {}, t("Isolations are held back: %s.", nodes > 1 ? t("%s on %d nodes", count, nodes) : count)), space,
    t("The fleet passed its isolation limit %s. If a rule or the driver was at fault, drop them: ", relative(since, now)),
    el("code", {}, 'npuguard isolations resume --reason "..."'), " ", t("If the chips are bad: "), el("code", {}, 'npuguard isolations go-ahead --reason "..."'));
}

/**
 * @param {status.Reboots} reboots
 * @param {Scene} scene
 */
function rebootNotice({ asked, chips, withheld, barredUntil }, scene) {
  if (asked) return notice("failed", t("The node asks for a reboot, for %s.", chips.length > 0 ? chipsNamed(chips) : t("its missing chips")));
  if (!withheld) return undefined;
  const again = promise(barredUntil, scene);
  return notice("waiting", t("The node needs a reboot and does not ask, as %s.", withheld), again && t("It may ask again %s.", again));
}

/**
 * @param {status.Drain} drain
 * @param {Scene} scene
 */
function drainNotice({ chip, group, until, givenUp, held, evictAt, evicted = [], obstacles = [] }, scene) {
  const [them, reset] = [chipsNamed(group), chipsNamed([chip])];
  const [limit, eviction] = [promise(until, scene), promise(evictAt, scene)];
  const rest = [
    evicted.length > 0 ? t("Evicted: %s.", listed(evicted)) : eviction && t("Pods that stay are evicted %s.", eviction),
    obstacles.length > 0 && t("In the way: %s.", obstacles.map(inTheWay).join(t("; "))),
  ];
  if (givenUp) return notice("failed", t("Gave up freeing %s, for the reset of %s.", them, reset), t("End or move the jobs on them."), ...rest);
  if (!held && obstacles.length === 0) return undefined;
  const headline = held ? t("Holding %s, for the reset of %s.", them, reset) : t("Not holding %s, for the reset of %s.", them, reset);
  return notice(obstacles.length > 0 ? "waiting" : "held", headline, limit && t("If still in use, they are left to a person %s.", limit), ...rest);
}

/**
 * @param {status.OpenOrder} order
 * @param {Scene} scene
 */
function orderNotice({ chip, text, blocked, until }, scene) {
  const limit = promise(until, scene);
  return notice("resetting", t("A reset of chip %d was %s.", chip, text), blocked && t("It waits, as %s.", blocked.detail), limit && t("It gives up %s.", limit));
}

/**
 * @param {status.Deferral} deferral
 * @param {Scene} scene
 */
function deferralNotice({ group, plugin, since, until }, scene) {
  const again = promise(until, scene);
  const headline = t("The plugin %s has put off the reset of %s, first %s.", plugin, chipsNamed(group), relative(since, scene.now));
  return notice("waiting", headline, again && t("It is tried again %s.", again));
}

/**
 * Only for a check that takes more than its own chip, which that chip's state does not tell.
 * @param {status.Try} one
 */
function tryNotice({ chip, chips, held, blocked }) {
  if (!held || chips.length < 2) return undefined;
  return notice("held", t("Holding %s, for the check of chip %d.", chipsNamed(chips), chip), blocked && t("It waits, as %s.", blocked.detail));
}

/** @param {Scene} scene */
export function repairNotices(scene) {
  const { brake, policy, resets: { reboots, drains = [], orders = [], checks = [], deferrals = [] } } = scene.node;
  return [
    brake && brakeNotice(brake, scene.now), reboots && rebootNotice(reboots, scene),
    ...drains.map((drain) => drainNotice(drain, scene)), ...orders.map((order) => orderNotice(order, scene)),
    ...deferrals.map((deferral) => deferralNotice(deferral, scene)), ...checks.map(tryNotice),
    ...(policy.unreached ?? []).map((plugin) =>
      notice("waiting", t("Notices do not reach the plugin %s.", plugin), t("Waiting for it: %d.", policy.notices?.[plugin] ?? 0))),
  ];
}

// The reader's words for names that programs rely on. A name of a later version stays as it is.

import { t } from "./lang.js";

/** @type {Record<status.State | status.Standing | status.ServiceState | "flapping", string>} */
const states = {
  resetting: t("resetting"), checking: t("checking"), isolated: t("isolated"), absent: t("absent"), unhealthy: t("unhealthy"),
  maintenance: t("maintenance"), blind: t("unreadable"), withheld: t("withheld"), held: t("held"), draining: t("draining"),
  degraded: t("degraded"), healthy: t("healthy"), unknown: t("unknown"), flapping: t("flapping"),
  current: t("current"), behind: t("behind"), silent: t("silent"),
  ready: t("ready"), waiting: t("waiting"), down: t("down"), frozen: t("frozen"), unused: t("unused"),
};

/** @type {Record<answer.Step, string>} */
const nextSteps = {
  wait: t("wait"), drain: t("drain"), reset: t("reset"), check: t("check"),
  release: t("release"), reboot: t("reboot"), replace: t("replace"), inspect: t("inspect"),
};

/** @param {Record<string, string>} table */
function lookUp(table) {
  const words = new Map(Object.entries(table));
  return (/** @type {string} */ name) => words.get(name) ?? name;
}

/** Of a chip, a node or a service. */
export const stateWord = lookUp(states);

/** Of a chip's next step. */
export const stepWord = lookUp(nextSteps);

/** Of a step of a reset, which is named as its span is, and of the phase under way. */
export const resetStepWord = lookUp({
  "manual order": t("manual command"), drain: t("drain"), "idle wait": t("idle wait"), wait: t("wait"), guards: t("guards"),
  fence: t("lock"), refence: t("lock again"), "await PreReset": t("await %s", "PreReset"), "await CustomReset": t("await %s", "CustomReset"),
  "recheck pods": t("recheck pods"), "recheck processes": t("recheck processes"), "await reset lock": t("await reset lock"),
  "driver call": t("driver call"), boot: t("boot"), verify: t("verify"), reread: t("reread"),
});

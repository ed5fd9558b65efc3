// A chip's next step, and the freeing of its group. The server decides both.

import { listed, t, tn } from "./lang.js";
import { relative } from "./time.js";
import { stepWord } from "./words.js";

/**
 * The step, its owner and its time, as the commands word them. A time that has passed since the answer is left out.
 * @param {answer.Next} next
 * @param {number} now
 */
export function brief({ step, by, at }, now) {
  const waits = by === "person" ? t("wait for a person") : t("wait for npuguard");
  const acts = by === "person" ? t("%s by a person", stepWord(step)) : t("%s by npuguard", stepWord(step));
  const text = step === "wait" ? waits : acts;
  if (!at || Date.parse(at) <= now) return text;
  return step === "wait" || step === "drain" ? t("%s, ending %s", text, relative(at, now)) : t("%[1]s %[2]s", text, relative(at, now));
}

/** @param {number[]} ids */
export function chipList(ids) {
  const unbroken = ids.length > 2 && ids.every((id, i) => id - i === ids[0]);
  return unbroken ? `${ids[0]}–${ids.at(-1)}` : listed(ids);
}

/** @param {number[]} ids */
export const chipsNamed = (ids) => tn(ids.length, "chip %s", "chips %s", chipList(ids));

/** @param {status.DrainObstacle} obstacle */
export const inTheWay = ({ pod, detail }) => (pod && !detail.includes(pod) ? t("%s: %s", pod, detail) : detail);

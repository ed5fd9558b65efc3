// Questions that may be slow. The page is drawn without their answers, so they never make it late or stale.

import { ask, cause } from "./ask.js";
import { redraw } from "./live.js";
import { second } from "./time.js";

const restPerWork = 4; // so that one reader keeps the server busy for a fifth of the time at most

/**
 * Returns a function that gives what is known of a path, and asks again when that is due. It remembers one path.
 * @template Answer
 * @returns {(path: string) => Pending<Answer>}
 */
export function background() {
  /** @typedef {Pending<Answer> & {path: string, version: string, due: number}} Question */
  /** @type {Question | undefined} */
  let current;
  let asking = false;
  let lastTook = 0;

  /** @param {Question} question */
  async function renew(question) {
    const began = performance.now();
    asking = true;
    try {
      const response = await ask(question.path, question.version ? { "If-None-Match": question.version } : {});
      if (response.status !== 304) question.answer = await response.json();
      question.version = response.headers.get("ETag") ?? "";
      question.trouble = "";
    } catch (error) {
      question.trouble = cause(error);
    }
    asking = false;
    const ended = performance.now();
    // One slow answer may be a stall that is over, and then there is news to fetch. Two in a row are work.
    const work = Math.min(ended - began, lastTook);
    lastTook = question.trouble ? 0 : ended - began;
    question.due = ended + (question.trouble ? second : Math.max(second, restPerWork * work));
    redraw();
  }

  return (path) => {
    if (current?.path !== path) current = { path, trouble: "", version: "", due: 0 };
    if (!asking && !document.hidden && performance.now() >= current.due) void renew(current);
    return current;
  };
}

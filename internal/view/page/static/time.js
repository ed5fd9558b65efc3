// Times and lengths in words. All are in milliseconds.

export const second = 1000;
export const minute = 60 * second;
export const hour = 60 * minute;
export const day = 24 * hour;

/** @type {(value: number, unit: number) => number} */
const round = (value, unit) => Math.round(value / unit) * unit;

/**
 * A length in its two largest units, such as "3h 12m". It rounds as the server's sentences do, which stand beside it.
 * @param {number} length
 */
export function span(length) {
  const exact = Math.abs(length);
  const minutes = round(exact, minute);
  const rounded = round(exact, second) < hour ? round(exact, second) : minutes < 2 * day ? minutes : round(minutes, hour);
  const s = rounded / second;
  const days = s >= 2 * 86400 ? Math.floor(s / 86400) : 0;
  const parts = [`${days}d`, `${Math.floor(s / 3600) - 24 * days}h`, `${Math.floor(s / 60) % 60}m`, `${s % 60}s`];
  const first = parts.findIndex((part) => !part.startsWith("0"));
  return parts.slice(first).filter((part, i) => i === 0 || (i === 1 && !part.startsWith("0"))).join(" ");
}

/**
 * A length that may be far under a second.
 * @param {number} length
 */
export function took(length) {
  if (length < 1) return "<1 ms";
  if (length < second) return `${Math.round(length)} ms`;
  return length < minute ? `${(length / second).toFixed(1)} s` : span(length);
}

/**
 * @param {string} time
 * @param {number} now
 */
export function relative(time, now) {
  const ahead = Date.parse(time) - now;
  return ahead > 0 ? `in ${span(ahead)}` : `${span(ahead)} ago`;
}

const timeOfDay = new Intl.DateTimeFormat("en", { timeStyle: "medium", hourCycle: "h23" });
const dayOfYear = new Intl.DateTimeFormat("en", { month: "short", day: "numeric" });

/**
 * The reader's local time, with the day unless that is today, and the year unless that is this one.
 * @param {number} time
 * @param {number} now
 */
export function clock(time, now) {
  const [then, today] = [new Date(time), new Date(now)];
  if (then.toDateString() === today.toDateString()) return timeOfDay.format(time);
  const year = then.getFullYear() === today.getFullYear() ? "" : ` ${then.getFullYear()}`;
  return `${dayOfYear.format(time)}${year} ${timeOfDay.format(time)}`;
}

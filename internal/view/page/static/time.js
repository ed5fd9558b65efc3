// Times and lengths in words. All are in milliseconds.

import { lang, t } from "./lang.js";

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
  const [hours, mins] = [Math.floor(s / 3600) - 24 * days, Math.floor(s / 60) % 60];
  const parts = [days && t("%dd", days), hours && t("%dh", hours), mins && t("%dm", mins), s % 60 && t("%ds", s % 60)];
  const first = parts.findIndex(Boolean);
  return first < 0 ? t("%ds", 0) : parts.slice(first, first + 2).filter(Boolean).join(" ");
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
  return ahead > 0 ? t("in %s", span(ahead)) : t("%s ago", span(ahead));
}

const timeOfDay = new Intl.DateTimeFormat(lang, { timeStyle: "medium", hourCycle: "h23" });
const dayOfYear = new Intl.DateTimeFormat(lang, { month: "short", day: "numeric" });

/**
 * The reader's local time, with the day unless that is today, and the year unless that is this one.
 * @param {number} time
 * @param {number} now
 */
export function clock(time, now) {
  const [then, today] = [new Date(time), new Date(now)];
  if (then.toDateString() === today.toDateString()) return timeOfDay.format(time);
  const date = dayOfYear.format(time);
  return `${then.getFullYear() === today.getFullYear() ? date : t("%s %d", date, then.getFullYear())} ${timeOfDay.format(time)}`;
}

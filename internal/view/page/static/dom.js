// Builds and updates elements. Nothing here parses markup, so text from the node can only ever be text.

import { stateWord } from "./words.js";

/** @typedef {Node | string | false | undefined} Child */

/** Control characters but for tab and newline, and those that reorder the text around them. */
const unprintable = /(?![\t\n])[\p{Cc}\p{Bidi_Control}]/gu;

/** @param {string} text */
function printable(text) {
  return text.replace(unprintable, (c) => {
    const hex = c.charCodeAt(0).toString(16);
    return hex.length > 2 ? `\\u${hex.padStart(4, "0")}` : `\\x${hex.padStart(2, "0")}`;
  });
}

/**
 * @param {string} selector a tag and its classes, such as "p.notice"
 * @param {Record<string, string | undefined>} attributes
 * @param {...(Child | Child[])} children
 */
export function el(selector, attributes, ...children) {
  const [tag = "div", ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length > 0) element.className = classes.join(" ");
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined) set(element, name, printable(value));
  }
  for (const child of children.flat()) {
    if (child) element.append(typeof child === "string" ? printable(child) : child);
  }
  return element;
}

/**
 * @param {HTMLElement} element
 * @param {string} name
 * @param {string} value
 */
function set(element, name, value) {
  // The security policy forbids the attribute, and allows the property.
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}

/** @param {Node} node */
const keyOf = (node) => (node instanceof HTMLElement ? node.dataset.key : undefined);

/**
 * Gives an element the children of another, changing only what differs. An element that stays keeps the focus,
 * the selection and whether it is open. Where siblings come and go, data-key says which is which.
 * @param {Node} shown
 * @param {Node} wanted
 */
export function update(shown, wanted) {
  let at = shown.firstChild;
  for (const child of Array.from(wanted.childNodes)) {
    const key = keyOf(child);
    let match = at;
    if (key !== undefined) {
      while (match && keyOf(match) !== key) match = match.nextSibling;
    }
    if (!match || match.nodeName !== child.nodeName || keyOf(match) !== key) {
      shown.insertBefore(child, at);
      continue;
    }
    removeBetween(at, match);
    if (match instanceof HTMLElement && child instanceof HTMLElement) {
      updateAttributes(match, child);
      update(match, child);
    } else if (match.nodeValue !== child.nodeValue) {
      match.nodeValue = child.nodeValue;
    }
    at = match.nextSibling;
  }
  removeBetween(at, null);
}

/**
 * @param {ChildNode | null} first
 * @param {ChildNode | null} end
 */
function removeBetween(first, end) {
  for (let node = first; node && node !== end; ) {
    const next = node.nextSibling;
    node.remove();
    node = next;
  }
}

/**
 * @param {HTMLElement} shown
 * @param {HTMLElement} wanted
 */
function updateAttributes(shown, wanted) {
  for (const name of new Set([...shown.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else set(shown, name, value);
  }
}

/**
 * Places a bar on an axis, cut to fit.
 * @param {{from: number, to: number}} bar
 * @param {{from: number, to: number}} axis
 */
export function place(bar, axis) {
  /** @param {number} time */
  const percent = (time) => Math.min(Math.max((100 * (time - axis.from)) / (axis.to - axis.from || 1), 0), 100);
  const left = percent(bar.from);
  return `left: ${left.toFixed(2)}%; width: ${Math.max(percent(bar.to) - left, 0).toFixed(2)}%`;
}

/** @param {string} state which colours it */
export const badge = (state, text = stateWord(state)) => el("span.badge", { "data-state": state }, text);

// The keyboard's focus: arrow keys move it by where things are on the screen, and no drawing loses it.

/**
 * Makes a change. If that replaces the focused element, as when its row moves, the one in its place gets the focus.
 * @param {() => void} change
 */
export function keepingFocus(change) {
  const focused = document.activeElement;
  const holder = focused?.closest("[data-key]");
  if (!focused || !holder) return change();
  const key = `[data-key="${CSS.escape(holder.getAttribute("data-key") ?? "")}"]`;
  const peers = () => document.querySelectorAll(holder === focused ? focused.localName + key : `${key} ${focused.localName}`);
  const place = [...peers()].indexOf(focused);
  change();
  const heir = focused.isConnected ? undefined : peers()[place];
  if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
}

/** @param {Element} element */
function centre(element) {
  const { x, y, width, height } = element.getBoundingClientRect();
  return { x: x + width / 2, y: y + height / 2, height };
}

/**
 * The nearest in the next row up or down.
 * @param {HTMLElement[]} all
 * @param {HTMLElement} from
 * @param {number} direction 1 for down
 */
function inNextRow(all, from, direction) {
  const here = centre(from);
  return all.map((element) => ({ element, ...centre(element) }))
    .map(({ element, x, y }) => ({ element, rows: Math.round((direction * (y - here.y)) / here.height), aside: Math.abs(x - here.x) }))
    .filter(({ rows }) => rows > 0)
    .toSorted((a, b) => a.rows - b.rows || a.aside - b.aside)[0]?.element;
}

/**
 * Moves the focus within the nearest role="group": Left and Right by one, Up and Down by a row.
 * @param {KeyboardEvent} event
 * @returns {HTMLElement | undefined} what has the focus now, if it moved
 */
export function moveFocus(event) {
  const { key, target: from } = event;
  const direction = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[key];
  if (!direction || event.altKey || event.metaKey || event.ctrlKey || !(from instanceof HTMLElement)) return undefined;
  const all = [.../** @type {Iterable<HTMLElement>} */ (from.closest("[role=group]")?.querySelectorAll("button, a") ?? [])];
  if (!all.includes(from)) return undefined;
  event.preventDefault();
  const to = key === "ArrowUp" || key === "ArrowDown" ? inNextRow(all, from, direction) : all[all.indexOf(from) + direction];
  to?.focus();
  return to;
}

// Arrow keys among the buttons or links of a group, by where they are on the screen.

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

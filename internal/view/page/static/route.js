// Keeps what the reader looks at in the address, so that a reload, Back and a link all lead to the same view.
// It is all after the "#", which no proxy sees or rewrites.

/** @returns {Route} */
export const route = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/**
 * The address of a route, for a link.
 * @param {Route} to
 */
export function href(to) {
  return `#${new URLSearchParams(Object.entries(to).flatMap(([name, value]) => (value ? [[name, value]] : [])))}`;
}

/**
 * Changes parts of the route, as a step that Back undoes.
 * @param {Route} changes
 */
export function go(changes) {
  location.assign(href({ ...route(), ...changes }));
}

/**
 * Changes parts of the route and leaves no step behind, as for each key of a search.
 * @param {Route} changes
 */
export function amend(changes) {
  location.replace(href({ ...route(), ...changes }));
}

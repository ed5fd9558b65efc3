// The page of a fleet: its list of nodes, or the node that the address names.

import { fleetView } from "./fleetview.js";
import { show } from "./live.js";
import { memberView } from "./memberview.js";

/** @type {{node: string, view: View} | undefined} */
let shown;

show(({ node = "" }) => {
  if (shown?.node !== node) {
    // The link that had the focus goes with its view, so the keyboard starts again from the top.
    if (shown) document.getElementById("title")?.focus({ preventScroll: true });
    shown = { node, view: node ? memberView(node) : fleetView() };
  }
  return shown.view;
});

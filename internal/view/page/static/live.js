// Shows the view that the address names, keeps it up to date while it is in sight, and says how old it is.

import { cause, patience } from "./ask.js";
import { el, update } from "./dom.js";
import { keepingFocus } from "./keys.js";
import { space, t } from "./lang.js";
import { route } from "./route.js";
import { clock, second, span } from "./time.js";

const pause = second; // between an answer and the next question

/**
 * A view, and how its questions have fared. Heard is by this computer's clock, and 0 before the first answer.
 * @typedef {{view: View, heard: number, trouble: string, asking: boolean, next: number}} Shown
 */

/** @param {string} id */
const part = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {Shown} shown */
function draw({ view, heard, trouble }) {
  const now = Date.now();
  const age = heard && Math.max(now - heard, 0);
  // An answer also grows old while none is asked for: in a hidden tab, or on a computer that sleeps.
  const lost = trouble || (age > pause + patience ? t("waiting for an answer") : "");
  const drawing = view.draw(route(), { live: heard > 0 && !lost, age });
  const why = lost || drawing?.doubt;
  const [tone, word] = why ? ["failed", t("stale")] : heard ? ["ok", t("live")] : ["unknown", t("connecting")];
  document.title = [why && t("Not live"), drawing?.name, "npuguard"].filter(Boolean).join(" · ");
  document.body.classList.toggle("stale", Boolean(why));
  part("link").textContent = word;
  part("link").dataset.state = tone;
  part("age").textContent = heard ? t("heard %s ago", span(drawing?.age ?? age)) : "";
  const since = lost && heard ? space + view.asOf(clock(heard, now)) : "";
  update(part("stale"), el("p", {}, why && t("Not live: %s.", why) + since));
  update(part("title"), drawing?.title ?? el("div", {}, el("h1", {}, "npuguard")));
  keepingFocus(() => update(part("main"), drawing?.main ?? el("main", {})));
}

/** Has the page drawn again, for an answer that came between two refreshes. */
export const redraw = () => dispatchEvent(new Event("redraw"));

/**
 * Runs the page.
 * @param {(route: Route) => View} viewOf gives the same view for as long as the route is about the same thing
 */
export function show(viewOf) {
  /** @type {Shown | undefined} */
  let shown;

  function current() {
    const view = viewOf(route());
    if (shown?.view !== view) {
      if (shown) scrollTo(0, 0);
      shown = { view, heard: 0, trouble: "", asking: false, next: 0 };
    }
    return shown;
  }

  /** @param {Shown} it */
  async function refresh(it) {
    if (it.asking || it !== shown || document.hidden) return;
    clearTimeout(it.next);
    it.asking = true;
    const asked = location.hash;
    try {
      await it.view.refresh(route());
      Object.assign(it, { heard: Date.now(), trouble: "" });
    } catch (error) {
      it.trouble = cause(error);
    }
    it.asking = false;
    it.next = setTimeout(refresh, asked === location.hash ? pause : 0, it);
    draw(current());
  }

  async function arrive() {
    draw(current());
    await refresh(current());
  }

  for (const type of /** @type {const} */ (["click", "keydown", "input", "submit", "toggle"])) {
    part("main").addEventListener(type, async (event) => {
      const handle = /** @type {((event: Event) => void | Promise<void>) | undefined} */ (current().view.on?.[type]);
      if (!handle) return;
      await handle(event);
      draw(current());
    }, { capture: true }); // a toggle does not bubble
  }
  addEventListener("hashchange", arrive);
  document.addEventListener("visibilitychange", arrive);
  addEventListener("redraw", () => draw(current()));
  setInterval(() => draw(current()), second);
  void arrive();
}

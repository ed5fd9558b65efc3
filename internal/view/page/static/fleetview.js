// The view of the whole fleet. It reads q, the filter, and from, how many nodes to pass over, in the route.

import { ask } from "./ask.js";
import { el } from "./dom.js";
import { filter, takeFilter } from "./filter.js";
import { moveFocus } from "./keys.js";
import { members } from "./members.js";
import { massNotice, pauseNotice } from "./node.js";
import { brakeNotice } from "./repair.js";
import { policies, totals } from "./totals.js";

/** @param {FleetScene} scene */
function notices({ massIsolations, moreMass, brake, pause, now }) {
  return el("div", { id: "notices" },
    brake && brakeNotice(brake, now),
    massIsolations.map((mass) => massNotice(mass, now, " --all")),
    moreMass > 0 && el("p.notice", { "data-state": "failed" }, el("strong", {}, "More codes did the same."), " npuguard status --all --json lists them."),
    pause && pauseNotice(pause, now));
}

/** @returns {View} */
export function fleetView() {
  /** @type {page.Overview | undefined} */
  let overview;
  return {
    subject: "fleet",

    async refresh({ q = "", from = "0" }) {
      overview = await (await ask(`fleet?${new URLSearchParams({ q, from })}`)).json();
    },

    draw(route, { live, age }) {
      if (!overview) return undefined;
      /** @type {FleetScene} */
      const scene = { ...overview, now: Date.parse(overview.time) + age, live, route };
      return {
        name: route.q ? `${route.q} · Fleet` : "Fleet",
        title: el("div", {}, el("h1", {}, "Fleet"), live && el("p.muted", {}, `Nodes resetting now: ${scene.resetting}`)),
        main: el("main", {}, notices(scene), totals(scene), policies(scene), filter(scene), members(scene)),
      };
    },

    on: {
      input: takeFilter,
      keydown: (event) => void moveFocus(event),
      click({ target }) {
        if (target instanceof Element && target.closest("#pages a")) document.getElementById("search")?.scrollIntoView();
      },
    },
  };
}

// The view of the whole fleet. It reads q, the filter, and from, how many nodes to pass over, in the route.

import { ask } from "./ask.js";
import { el } from "./dom.js";
import { filter, takeFilter } from "./filter.js";
import { moveFocus } from "./keys.js";
import { space, t } from "./lang.js";
import { members } from "./members.js";
import { massNotice, pauseNotice } from "./node.js";
import { brakeNotice } from "./repair.js";
import { policies, totals } from "./totals.js";

/** @param {FleetScene} scene */
function notices({ massIsolations, moreMass, brake, pause, now }) {
  return el("div", { id: "notices" },
    brake && brakeNotice(brake, now),
    massIsolations.map((mass) => massNotice(mass, now, " --all")),
    moreMass > 0 && el("p.notice", { "data-state": "failed" }, el("strong", {}, t("More codes did the same.")), space, t("%s lists them.", "npuguard status --all --json")),
    pause && pauseNotice(pause, now));
}

/** @returns {View} */
export function fleetView() {
  /** @type {page.Overview | undefined} */
  let overview;
  return {
    asOf: (time) => t("This is the fleet as of %s.", time),

    async refresh({ q = "", from = "0" }) {
      overview = await (await ask(`fleet?${new URLSearchParams({ q, from })}`)).json();
    },

    draw(route, { live, age }) {
      if (!overview) return undefined;
      /** @type {FleetScene} */
      const scene = { ...overview, now: Date.parse(overview.time) + age, live, route };
      return {
        name: route.q ? `${route.q} · ${t("Fleet")}` : t("Fleet"),
        title: el("div", {}, el("h1", {}, t("Fleet")), live && el("p.muted", {}, t("Nodes resetting now: %d", scene.resetting))),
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

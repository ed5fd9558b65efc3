// The page about a whole fleet: its totals, and the nodes that need attention.

import { ask } from "./ask.js";
import { badge, el } from "./dom.js";
import { show } from "./live.js";
import { massNotice, pauseNotice } from "./node.js";
import { relative } from "./time.js";

const shownNodes = 200; // the filter finds the rest

/** @type {status.Fleet | undefined} */
let fleet;
let filter = "";

/** @type {Record<string, string>} */
const tones = { current: "ok", behind: "waiting", silent: "failed" };

/**
 * @param {string} noun
 * @param {Record<string, number>} counts
 */
function total(noun, counts) {
  const parts = Object.entries(counts).filter(([, count]) => count > 0).toSorted((a, b) => b[1] - a[1]);
  const sum = parts.reduce((all, [, count]) => all + count, 0);
  return el("div.card", { id: noun.toLowerCase() + "-total" },
    el("div.heading", {}, el("h2", {}, noun), el("span.number", {}, `${sum}`)),
    el("div.shares", { "aria-hidden": "true" }, parts.map(([state, count]) => el("span", { "data-state": tones[state] ?? state, style: `flex-grow: ${count}` }))),
    el("div.badges", {}, parts.map(([state, count]) => badge(tones[state] ?? state, `${count} ${state}`))));
}

/**
 * @param {status.Member} node
 * @param {number} now
 */
function row({ node, standing, heard, chips, concerns }, now) {
  const stale = standing !== "current";
  const age = stale && `Stale: last heard ${heard ? relative(heard, now) : "never"}.`;
  return el("li.card.member", { "data-key": node, "data-standing": standing },
    el("div", {}, el("strong", {}, node), " ", stale && badge(tones[standing] ?? "", standing)),
    el("div.dots", { "aria-hidden": "true" }, chips.map(({ id, state }) => el("span", { "data-state": state, title: `chip ${id}: ${state}` }))),
    el("div", {},
      el("p", {}, age && el("strong", {}, `${age} `), concerns.join("; ")),
      el("code.muted", {}, `npuguard status --node ${node}`)));
}

/** @param {status.Fleet} scene */
function attention({ attention: all, time }) {
  const found = all.filter((n) => [n.node, n.standing, ...n.concerns].join(" ").toLowerCase().includes(filter));
  const none = all.length > 0 ? "No node that needs attention matches." : "No node needs attention.";
  return el("section", { id: "attention" },
    el("div.heading", {},
      el("h2", {}, `Needing attention: ${all.length}`),
      el("input", { type: "search", placeholder: "Filter by node or trouble", "aria-label": "Filter by node or trouble", maxlength: "253" })),
    el("ol", {}, found.slice(0, shownNodes).map((n) => row(n, Date.parse(time)))),
    found.length === 0 && el("p.card.empty", {}, none),
    found.length > shownNodes && el("p.empty", {}, `and ${found.length - shownNodes} more`));
}

/** @type {View} */
const view = {
  subject: "fleet",
  async refresh() {
    fleet = await (await ask("fleet")).json();
  },
  draw() {
    if (!fleet) return undefined;
    const { pause, resetting, massIsolations, nodes, chips, time } = fleet;
    const now = Date.parse(time);
    return {
      name: "Fleet",
      title: el("div", {}, el("h1", {}, "Fleet"), el("p.muted", {}, `Nodes resetting now: ${resetting.length}`)),
      main: el("main", {},
        el("div", { id: "notices" }, massIsolations.map((mass) => massNotice(mass, now, " --all")), pause && pauseNotice(pause, now)),
        el("section.groups", { "aria-label": "Totals" }, total("Nodes", nodes), total("Chips", chips)),
        attention(fleet)),
    };
  },
  on: {
    input({ target }) {
      if (target instanceof HTMLInputElement) filter = target.value.trim().toLowerCase();
    },
  },
};

show(() => view);

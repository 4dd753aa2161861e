// The pieces that several pages are made of.

import { cluster } from "./cluster.js";
import { h } from "./dom.js";

// Each state has a sign and a word as well as a colour.
export const STATES = {
  leaked: ["✕", "Leaked on", "A pod that was not given it is on it"],
  unhealthy: ["▲", "Unhealthy", "It has a hardware fault or cannot be read"],
  unverified: ["?", "Unverified", "gpufence cannot say who is on it, or whether they should be"],
  busy: ["●", "Busy", "A kernel runs"],
  idle: ["◐", "Idle", "Someone has it, and no kernel runs"],
  assigned: ["◆", "Assigned", "Someone has it, and the driver gives no utilisation"],
  free: ["○", "Free", "Nobody has it"],
};
const TONES = {
  Clean: ["busy", "✓"],
  Verifying: ["busy", "✓"],
  Succeeded: ["busy", "✓"],
  Running: ["busy", "●"],
  Starting: ["idle", "◐"],
  Queued: ["free", "○"],
  Suspended: ["free", "‖"],
  Leaking: ["leaked", "✕"],
  Failed: ["leaked", "✕"],
  Killed: ["leaked", "✕"],
  WouldKill: ["unhealthy", "▲"],
  Reported: ["unhealthy", "▲"],
};
const KINDS = { nodes: "GPUNodes", jobs: "TrainingJobs", leaks: "GPULeaks" };
const WARNINGS = ["Stalled", "GPUUnused", "NCCLInterface", "GPUMemoryLimit"];
const ROWS = 100;

export const byName = new Intl.Collator("en", { numeric: true }).compare;
export const number = new Intl.NumberFormat("en").format;
export const counted = (count, thing) => `${number(count)} ${thing}${count === 1 ? "" : "s"}`;
export const keyOf = (object) => `${object.namespace}/${object.name}`;
export const address = (...parts) => `#/${parts.map(encodeURIComponent).join("/")}`;
export const warnings = (job) =>
  job.conditions.filter((each) => each.status === "True" && WARNINGS.includes(each.type));

// Only a plain word gets a capital, not a field or a name.
export function sentence(text) {
  return text && text.replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase()) + (text.endsWith(".") ? "" : ".");
}

export function size(bytes) {
  return bytes >= 2 ** 30 ? `${(bytes / 2 ** 30).toFixed(1)} GiB` : `${Math.floor(bytes / 2 ** 20)} MiB`;
}

export function span(milliseconds) {
  const seconds = Math.max(0, milliseconds / 1000);
  const [length, unit] = [
    [86400, "d"],
    [3600, "h"],
    [60, "min"],
  ].find(([each]) => seconds >= 2 * each) ?? [1, "s"];
  return `${Math.floor(seconds / length)} ${unit}`;
}

export function age(time, suffix = " ago") {
  return h("time", { datetime: time, title: time }, span(Date.now() - Date.parse(time)) + suffix);
}

export const sign = (text) => h("span.sign", { "aria-hidden": "true" }, text);
export const tag = (tone, mark, text) => h("span.tag", { "data-state": tone }, sign(mark), text);
export const stateTag = (state) => tag(state, ...STATES[state]);
export const wordTag = (word) => word && tag(...(TONES[word] ?? ["unverified", "?"]), word);
export const small = (...children) => h("div.small", ...children);
export const verdictTag = ([verdict, reason]) => [wordTag(verdict), reason && small(reason)];
export const bar = (percent) => h("span.bar", { "--fill": `${percent ?? 0}%`, "aria-hidden": "true" });
export const jobLink = (job) => h("a", { href: address("jobs", job.namespace, job.name) }, job.name);
export const section = (title, ...children) => h("section", { key: title }, h("h2", title), ...children);
export const notice = (title, ...text) =>
  h(
    "div.notice",
    h("h2", title),
    text.map((each) => each && h("p", each)),
  );
export const noMatch = () => notice("Nothing matches", "Clear the search or the filters to see the rest.");

export function nodeLink(name) {
  return cluster.nodes.has(name) ? h("a", { href: address("nodes", name) }, name) : name;
}

// The start of the UUID, and the index where the reader may know it.
export function gpuName(node, uuid) {
  const gpu = cluster.nodes.get(node)?.gpus.find((each) => each.uuid === uuid || each.migInstances.includes(uuid));
  return [gpu && `GPU ${gpu.index} `, h("code", { title: uuid }, uuid.slice(0, 12))];
}

export function facts(pairs) {
  const known = Object.entries(pairs).filter(([, value]) => value || value === 0);
  return h(
    "dl.facts",
    known.map(([name, value]) => h("div", { key: name }, h("dt", name), h("dd", value))),
  );
}

// In a narrow window each row becomes a card, whose cells are labelled by `data-label`.
export function table(view, headings, items, key, cells) {
  const shown = items.slice(0, ROWS * view.pages);
  const row = (item) => cells(item).map((cell, at) => h("td", { "data-label": headings[at] }, h("div", cell)));
  return [
    h(
      "table",
      h(
        "thead",
        h(
          "tr",
          headings.map((heading) => h("th", { scope: "col" }, heading)),
        ),
      ),
      h(
        "tbody",
        shown.map((item) => h("tr", { key: key(item) }, row(item))),
      ),
    ),
    shown.length < items.length &&
      h(
        "button.more",
        { onclick: () => view.set({ pages: view.pages + 1 }) },
        `Show more (${number(shown.length)} of ${number(items.length)})`,
      ),
  ];
}

// What stands in for a page whose objects cannot be had.
export function obstacle(name) {
  const { state, detail } = cluster.sources[name];
  const kind = KINDS[name];
  if (state === "loading") return notice(`Loading ${kind}…`);
  if (state === "missing") {
    return notice(
      "gpufence is not installed",
      `${cluster.server} does not serve ${kind}.`,
      "Install the chart, or choose another cluster with --context.",
    );
  }
  if (state === "forbidden") {
    const advice =
      name === "nodes"
        ? "The map is for cluster admins. The other pages do not need it."
        : cluster.scope
          ? "Ask for the view role in this namespace."
          : "If you may read one namespace, start the dashboard with -n NAMESPACE.";
    return notice(`You may not read ${kind}`, advice, h("code", detail));
  }
  return state !== "live" && !cluster[name].size && notice(`${kind} cannot be read now`, "They appear once they can.");
}

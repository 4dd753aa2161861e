// The first page: what needs attention, and every node with its GPUs.

import { all, cluster, gpuState, isLive } from "./cluster.js";
import { h } from "./dom.js";
import { newestFirst } from "./leaks.js";
import {
  STATES,
  address,
  age,
  bar,
  counted,
  noMatch,
  nodeLink,
  notice,
  number,
  obstacle,
  sentence,
  sign,
  size,
  small,
  stateTag,
  wordTag,
} from "./parts.js";
import { chipsInReach } from "./reach.js";

const DETAILED_NODES = 32;
const CONCERNS = 5;
const RECENT_MS = 3600e3;
const STRANGERS = { Host: "host process", Orphan: "orphaned memory", Unattributed: "unknown pod" };

export const occupant = (process) => process.pod ?? STRANGERS[process.kind];
const unique = (items) => [...new Set(items)];
const podsOf = (gpu) => [...gpu.owners, ...gpu.processes.flatMap((each) => each.pod ?? [])];
const intruders = (gpu) => unique(gpu.processes.filter((each) => each.foreign).map(occupant));
const isDoubted = (pod) => pod.verdict === "Unverified" && pod.reason !== "Ignored";

// A node is studied once for each report, since at most a few of a thousand change between two drawings.
const studies = new WeakMap();

export function study(node) {
  if (studies.get(node)?.live !== isLive("nodes")) {
    const states = new Set(node.gpus.map(gpuState));
    if (node.state !== "Verifying" || node.pods.some(isDoubted)) states.add("unverified");
    if (node.pods.some((pod) => pod.verdict === "Leaking")) states.add("leaked");
    const pods = [...node.gpus.flatMap(podsOf), ...node.pods.map((each) => each.pod)];
    const words = node.gpus.flatMap((gpu) => [gpu.uuid, gpu.product, ...gpu.processes.map((each) => each.name)]);
    studies.set(node, {
      live: isLive("nodes"),
      states,
      order: node.name.replace(/\d+/g, (digits) => digits.padStart(12, "0")) + ` ${node.name}`,
      urgency: ["leaked", "unhealthy", "unverified", null].findIndex((state) => !state || states.has(state)),
      namespaces: new Set(pods.map((pod) => pod.split("/")[0])),
      text: [node.name, node.state, ...pods, ...words].join(" "),
    });
  }
  return studies.get(node);
}

function concernsOf(node) {
  const found = [];
  const add = (state, key, ...text) => found.push({ state, key: `${node.name} ${key}`, text });
  const named = new Set();
  for (const gpu of node.gpus) {
    const place = [nodeLink(node.name), ` GPU ${gpu.index}`];
    if (gpu.state === "leaked") {
      const owner = gpu.owners.length ? ["belongs to ", h("b", gpu.owners.join(", "))] : "was given to nobody";
      add("leaked", gpu.index, h("b", intruders(gpu).join(", ")), " is on ", place, ", which ", owner, ".");
      for (const pod of intruders(gpu)) named.add(pod);
    } else if (gpu.state === "unhealthy") {
      const fault = gpu.events.findLast((each) => each.kind === "Hardware");
      add("unhealthy", gpu.index, place, `: ${fault?.what ?? gpu.health}.`);
    }
  }
  for (const pod of node.pods.filter((each) => each.verdict === "Leaking" && !named.has(each.pod))) {
    add("leaked", pod.uid, h("b", pod.pod), " has used a GPU of ", nodeLink(node.name), " that it was not given.");
  }
  if (node.state !== "Verifying") {
    add("unverified", "state", nodeLink(node.name), `: ${node.state}. `, sentence(node.message));
  }
  for (const pod of node.state === "Verifying" ? node.pods.filter(isDoubted) : []) {
    add("unverified", pod.uid, h("b", pod.pod), " on ", nodeLink(node.name), `: ${pod.reason}.`);
  }
  for (const alert of node.alerts) add("unhealthy", alert, nodeLink(node.name), `: ${alert}`);
  return found;
}

// A leaker that is killed leaves the map at once, so the last hour's records are listed too.
function recentLeaks(view, nodes) {
  const present = new Set(
    nodes.flatMap((node) => node.pods.filter((pod) => pod.verdict === "Leaking").map((pod) => pod.uid)),
  );
  const recent = (leak) => Date.now() - Date.parse(leak.lastSeen) < RECENT_MS && !present.has(leak.podUID);
  return newestFirst(view)
    .filter(recent)
    .map((leak) =>
      h(
        "li",
        { key: `leak ${leak.namespace}/${leak.name}` },
        wordTag(leak.action),
        h(
          "span",
          h("b", `${leak.namespace}/${leak.pod}`),
          leak.unconfirmed ? " may have leaked " : " leaked ",
          leak.node && ["on ", nodeLink(leak.node), " "],
          age(leak.lastSeen),
          ". ",
          h("a", { href: "#/leaks" }, "Cause and fix"),
        ),
      ),
    );
}

function attention(view, nodes) {
  const concerns = nodes.filter((node) => study(node).urgency < 3 || node.alerts.length).flatMap(concernsOf);
  const of = (state) =>
    concerns
      .filter((each) => each.state === state)
      .map(({ key, text }) => h("li", { key }, stateTag(state), h("span", text)));
  const groups = [of("leaked"), recentLeaks(view, nodes), of("unhealthy"), of("unverified")];
  const total = groups.flat().length;
  if (!total) {
    const whole = nodes.length === cluster.nodes.size;
    return (
      isLive("nodes") &&
      nodes.length > 0 &&
      h(
        "ul.attention",
        h(
          "li",
          wordTag("Clean"),
          h(
            "span",
            `No pod is leaking or in doubt on ${whole ? "" : "the matching "}${counted(nodes.length, "node")}.`,
          ),
        ),
      )
    );
  }
  // Each kind of concern keeps a line, however many there are of the others.
  let spare = CONCERNS - groups.filter((group) => group.length).length;
  const first = groups.flatMap((group) => {
    const extra = Math.min(spare, Math.max(0, group.length - 1));
    spare -= extra;
    return group.slice(0, 1 + extra);
  });
  return h(
    "ul.attention",
    { "aria-label": "Needs attention" },
    view.unfolded ? groups : first,
    total > CONCERNS &&
      h(
        "li",
        { key: "fold" },
        h(
          "button.link",
          { onclick: () => view.set({ unfolded: !view.unfolded }) },
          view.unfolded ? "Show fewer" : `Show all ${number(total)}`,
        ),
      ),
  );
}

function tiles(view, nodes) {
  const counts = Object.fromEntries(Object.keys(STATES).map((state) => [state, 0]));
  for (const node of nodes) for (const gpu of node.gpus) counts[gpuState(gpu)] += 1;
  const dark = nodes.filter((node) => !node.gpus.length && node.state !== "Verifying").length;
  return h(
    "div.tiles",
    { role: "group", "aria-label": "GPUs by state; choose one to filter the map" },
    Object.entries(STATES).map(([state, [mark, word, meaning]]) => {
      const more = state === "unverified" && dark > 0 && h("small", ` + ${counted(dark, "node")}`);
      return h(
        "button.tile",
        {
          "data-state": state,
          "data-none": !counts[state] && !more,
          "aria-pressed": view.state === state,
          title: meaning,
          onclick: () => view.set({ state: view.state === state ? "" : state }),
        },
        h("strong", number(counts[state]), more),
        h("span", sign(mark), word),
      );
    }),
  );
}

function describe(gpu) {
  const present = unique(gpu.processes.map(occupant)).join(", ");
  return (
    `GPU ${gpu.index}: ${STATES[gpuState(gpu)][1]}. Given to ${gpu.owners.join(", ") || "nobody"}.` +
    (present && ` On it: ${present}.`)
  );
}

function podLine(label, pods, otherwise) {
  const [pod, ...others] = pods;
  const name = pod ? h("b", others.length ? `${pod} +${others.length}` : pod) : h("span", otherwise);
  return h("div.line", h("i", label), name);
}

function card(gpu) {
  const state = gpuState(gpu);
  const strangers = unique([...intruders(gpu), ...gpu.processes.map(occupant)]).filter(
    (each) => !gpu.owners.includes(each),
  );
  const isRead = isLive("nodes") && (gpu.health === "Healthy" || gpu.health === "Faulty");
  const held = gpu.processes.reduce((sum, each) => sum + (each.memoryBytes ?? 0), 0);
  const present = gpu.processes.length ? `its owner${held ? `, ${size(held)}` : ""}` : "nobody";
  const use = isRead && state !== "free" ? gpu.utilizationPercent : undefined;
  return h(
    "div.gpu",
    { "data-state": state, title: describe(gpu) },
    h(
      "div.head",
      h("span.index", gpu.index),
      sign(STATES[state][0]),
      STATES[state][1],
      use !== undefined && h("span.use", `${use}%`),
    ),
    state !== "free" && [podLine("for", gpu.owners, "nobody"), podLine("by", strangers, isRead ? present : "unknown")],
    use !== undefined && bar(use),
  );
}

export const cards = (node) => h("div.gpus", node.gpus.map(card));
export const nodeTag = (node) => wordTag(isLive("nodes") ? node.state : "Disconnected");

function detailed(node) {
  const products = unique(node.gpus.map((gpu) => gpu.product.replace(/^NVIDIA /, ""))).join(" ");
  const otherwise =
    node.state === "Verifying" ? "It has no GPUs." : sentence(node.message) || "Its GPUs are not known.";
  return h(
    "li.node",
    { key: node.name },
    h("div.name", h("h3", nodeLink(node.name)), small(products), nodeTag(node)),
    node.gpus.length ? cards(node) : h("div.blank", otherwise),
  );
}

// A chip's place is as tall when it is empty, so that scrolling moves nothing.
const slot = (node, chip) => h("li", { key: node.name, "--rows": Math.ceil(node.gpus.length / 8) || 1 }, chip);

function compact(node) {
  const { states, urgency } = study(node);
  const worst = Object.keys(STATES)[urgency];
  const label = `${node.name}: ${[...states].map((state) => STATES[state][1]).join(", ")}`;
  const dot = (gpu) => h("span.dot", { "data-state": gpuState(gpu), title: describe(gpu) }, STATES[gpuState(gpu)][0]);
  return slot(
    node,
    h(
      "a.chip",
      { href: address("nodes", node.name), "aria-label": label },
      h("span.label", h("span", node.name), urgency < 3 && h("b", { "data-state": worst }, STATES[worst][0])),
      h("span.dots", node.gpus.length ? node.gpus.map(dot) : small(node.state)),
    ),
  );
}

export function mapPage(view) {
  const blocked = obstacle("nodes");
  if (blocked) return blocked;
  const unlisted =
    [cluster.sources.machines, cluster.sources.slices].some(({ state }) => state === "forbidden") &&
    small("You may not list Nodes or ResourceSlices, so a node whose agent has never reported could be missing here.");
  if (!cluster.nodes.size) {
    return [notice("No GPU nodes", "None is known to have an NVIDIA GPU. Run gpufence doctor to see why."), unlisted];
  }
  const found = all("nodes").filter((node) => view.matches(study(node).namespaces, study(node).text));
  found.sort((a, b) => study(a).urgency - study(b).urgency || (study(a).order < study(b).order ? -1 : 1));
  const shown = found.filter((node) => !view.state || study(node).states.has(view.state));
  const form = shown.length > DETAILED_NODES ? compact : detailed;
  const [from, to] = chipsInReach();
  const item = (node, place) => {
    const shape = form === compact && (place < from || place >= to) ? slot : form;
    return (study(node)[shape.name] ??= shape(node));
  };
  const hint =
    form === compact
      ? `Trouble comes first. Open a node, or filter down to ${DETAILED_NODES}, to see who is on each GPU.`
      : "Trouble comes first. Each GPU says whom it is meant for, and whom it is used by.";
  return [
    tiles(view, found),
    attention(view, found),
    h(
      "section",
      { key: "map" },
      h("div.caption", h("h2", counted(shown.length, "node")), small(hint)),
      shown.length ? h(`ul.map.${form.name}`, { key: form.name }, shown.map(item)) : noMatch(),
      unlisted,
    ),
  ];
}

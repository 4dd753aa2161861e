// The frame: addresses, filters, the theme and the state of the connection.

import { all, cluster, follow, isLive } from "./cluster.js";
import { draw, h } from "./dom.js";
import { jobPage } from "./job.js";
import { isWaiting, jobsPage, matchingJobs, queuePage } from "./jobs.js";
import { leaksPage, newestFirst } from "./leaks.js";
import { mapPage, study } from "./map.js";
import { nodePage } from "./node.js";
import { byName, notice, number, tag } from "./parts.js";
import { chipsInReach } from "./reach.js";

// By the first part of the address and the number of parts after it.
const PAGES = {
  nodes0: mapPage,
  nodes1: nodePage,
  queue0: queuePage,
  jobs0: jobsPage,
  jobs2: jobPage,
  leaks0: leaksPage,
};
const LONGEST_REST_MS = 700;
const [search, namespaces, theme] = ["search", "namespace", "theme"].map((id) => document.getElementById(id));

// What the reader has chosen to see.
const view = {
  words: [],
  namespace: "",
  state: "",
  pages: 1,
  unfolded: false,
  set(changes) {
    Object.assign(view, changes);
    render();
  },
  matches(within, text) {
    return (
      (!view.namespace || within.has(view.namespace)) && view.words.every((word) => text.toLowerCase().includes(word))
    );
  },
};

function route() {
  const home = cluster.sources.nodes.state === "forbidden" ? "jobs" : "nodes";
  try {
    return (location.hash.slice(2) || home).split("/").map(decodeURIComponent);
  } catch {
    return [""];
  }
}

function drawTabs(current) {
  const jobs = matchingJobs(view);
  const tab = (name, title, source, count) =>
    h(
      "a",
      { href: `#/${name}`, "aria-current": name === current ? "page" : undefined },
      title,
      count > 0 && isLive(source) && h("span.count", number(count)),
    );
  draw(
    "tabs",
    tab("nodes", "GPUs"),
    tab("queue", "Queue", "jobs", jobs.filter(isWaiting).length),
    tab("jobs", "Jobs", "jobs", jobs.length),
    tab("leaks", "Leaks", "leaks", newestFirst(view).length),
  );
}

function drawNamespaces() {
  const names = new Set([...all("jobs"), ...all("leaks")].map((each) => each.namespace));
  for (const node of all("nodes")) for (const name of study(node).namespaces) names.add(name);
  if (view.namespace) names.add(view.namespace);
  draw(
    "namespace",
    h("option", { value: "" }, cluster.scope ? `Jobs and leaks of ${cluster.scope}` : "All namespaces"),
    [...names].sort(byName).map((name) => h("option", { key: name, value: name }, name)),
  );
}

function drawConnection() {
  const sources = Object.values(cluster.sources);
  const lost = sources.find(({ state }) => state === "disconnected" || state === "unauthorized");
  const loading = sources.some(({ state }) => state === "loading");
  const state = lost
    ? tag("leaked", "✕", "Disconnected")
    : loading
      ? tag("free", "○", "Connecting")
      : tag("busy", "●", "Live");
  draw("connection", h("span", { title: cluster.server }, state));
  draw(
    "banner",
    lost &&
      h(
        "p",
        h(
          "b",
          lost.state === "unauthorized"
            ? "The cluster refuses your login; log in and start the dashboard again. "
            : "Disconnected. ",
        ),
        "What is shown may be out of date, so none of it counts as verified. Retrying. ",
        h("span.small", lost.detail),
      ),
  );
}

let reach = "";

function render() {
  reach = chipsInReach().join();
  const [name, ...parts] = route();
  const page = PAGES[name + parts.length];
  document.title = `${parts.at(-1) ?? (name === "nodes" ? "GPUs" : name)} · gpufence`;
  drawTabs(name);
  drawNamespaces();
  drawConnection();
  draw("page", h("div", { key: location.hash }, page ? page(view, ...parts) : notice("No such page")));
  requestAnimationFrame(followWindow);
}

function followWindow() {
  if (reach !== chipsInReach().join()) render();
}

// A large cluster changes all the time. Drawing gets a bounded share of the page's time, and the reader the rest.
// A change in what can be trusted, as when the first load ends, does not wait its turn.
let due = null;
let restUntil = 0;
let trust = "";

function renderSoon() {
  const states = Object.values(cluster.sources).map(({ state }) => state);
  if (trust !== states.join()) {
    clearTimeout(due);
    [due, restUntil, trust] = [null, 0, states.join()];
  }
  due ??= setTimeout(() => {
    const began = performance.now();
    due = null;
    render();
    restUntil = performance.now() + Math.min(LONGEST_REST_MS, 10 * (performance.now() - began));
  }, restUntil - performance.now());
}

// A filter has nothing to act on in the page of one node or job, so it leads back to the list.
function filter(changes) {
  const [name, ...parts] = route();
  if (parts.length) history.pushState(null, "", `#/${name}`);
  view.set({ ...changes, pages: 1 });
}

search.addEventListener("input", () => filter({ words: search.value.toLowerCase().split(/\s+/).filter(Boolean) }));
namespaces.addEventListener("change", () => filter({ namespace: namespaces.value }));
theme.value = document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
theme.addEventListener("change", () =>
  localStorage.setItem("theme", (document.documentElement.dataset.theme = theme.value)),
);
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === search || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  search.focus();
});
addEventListener("hashchange", () => {
  view.set({ pages: 1 });
  document.getElementById("page").focus({ preventScroll: true });
  scrollTo(0, 0);
});
for (const event of ["scroll", "resize"]) addEventListener(event, followWindow);
follow(renderSoon);

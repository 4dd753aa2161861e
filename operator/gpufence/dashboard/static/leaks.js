// The leak history, each record with its cause and its fix.

import { all, cluster } from "./cluster.js";
import { h } from "./dom.js";
import {
  age,
  counted,
  gpuName,
  jobLink,
  keyOf,
  noMatch,
  nodeLink,
  notice,
  obstacle,
  size,
  small,
  table,
  wordTag,
} from "./parts.js";

export function newestFirst(view) {
  const words = (leak) => [
    leak.pod,
    leak.node,
    leak.gpu,
    leak.cause,
    leak.action,
    leak.process?.name,
    leak.workload?.name,
  ];
  return all("leaks")
    .filter((leak) => view.matches(new Set([leak.namespace]), [leak.namespace, words(leak).join(" ")].join("/")))
    .sort((a, b) => b.lastSeen.localeCompare(a.lastSeen) || keyOf(a).localeCompare(keyOf(b)));
}

function workload({ namespace, workload: owner }) {
  const job = owner?.kind === "TrainingJob" && cluster.jobs.get(`${namespace}/${owner.name}`);
  return owner && small(`${owner.kind} `, job ? jobLink(job) : owner.name);
}

function sighting(leak) {
  const process = [
    leak.process.name,
    `PID ${leak.process.pid}`,
    leak.memoryBytes !== undefined && size(leak.memoryBytes),
  ];
  return [
    nodeLink(leak.node),
    " ",
    gpuName(leak.node, leak.gpu),
    small(process.filter(Boolean).join(" · ")),
    small(`It was given ${leak.assignedGPUs.length ? counted(leak.assignedGPUs.length, "other GPU") : "no GPU"}`),
  ];
}

function cells(leak) {
  return [
    [
      wordTag(leak.action),
      small(age(leak.lastSeen)),
      leak.count > 1 && small(counted(leak.count, "time")),
      leak.detectedBy && small(`by the ${leak.detectedBy.toLowerCase()}`),
    ],
    [h("b", `${leak.namespace}/${leak.pod}`), workload(leak)],
    leak.process && sighting(leak),
    [h("b", leak.cause), h("div", leak.explanation), leak.unconfirmed && small(`Not confirmed: ${leak.unconfirmed}`)],
    leak.fix,
  ];
}

export const leakTable = (view, leaks) =>
  table(view, ["Action", "Pod", "Touched", "Cause", "Fix"], leaks, keyOf, cells);

export function leaksPage(view) {
  const leaks = newestFirst(view);
  const none = notice(
    "No leaks on record",
    "A pod that touches a GPU it was not given is listed here until its record expires.",
  );
  return (
    obstacle("leaks") || [
      h("div.title", h("h1", "Leaks"), small("Newest first")),
      leaks.length ? leakTable(view, leaks) : cluster.leaks.size ? noMatch() : none,
    ]
  );
}

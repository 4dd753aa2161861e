// One node: each GPU's owners beside the processes on it, and the verdict on each pod.

import { all, cluster, gpuState, trusted } from "./cluster.js";
import { h } from "./dom.js";
import { cards, nodeTag, occupant } from "./map.js";
import {
  address,
  age,
  bar,
  counted,
  facts,
  gpuName,
  notice,
  obstacle,
  section,
  sentence,
  size,
  small,
  stateTag,
  table,
  tag,
  verdictTag,
} from "./parts.js";

function podLinks(node) {
  const links = new Map();
  for (const job of all("jobs")) {
    for (const worker of job.workers.filter((each) => each.node === node.name)) {
      links.set(`${job.namespace}/${worker.pod}`, address("jobs", job.namespace, job.name));
    }
  }
  return (pod) => (links.has(pod) ? h("a", { href: links.get(pod) }, pod) : pod);
}

function processLine(process, link) {
  const details = [process.name, `PID ${process.pid}`, process.memoryBytes !== undefined && size(process.memoryBytes)];
  return h(
    "div",
    link(occupant(process)),
    " ",
    process.foreign && tag("leaked", "✕", "Not its GPU"),
    small(details.filter(Boolean).join(" · ")),
  );
}

function health(gpu) {
  const errors = { corrected: gpu.correctedEccErrors, uncorrected: gpu.uncorrectedEccErrors };
  return [
    gpu.health,
    Object.entries(errors).map(([kind, count]) => count > 0 && small(counted(count, `${kind} ECC error`))),
    gpu.events.map((each) => small(`${each.what}, ${each.kind.toLowerCase()}, ${each.count}×, `, age(each.at))),
  ];
}

function gpuCells(gpu, link) {
  const isRead = gpu.health === "Healthy" || gpu.health === "Faulty";
  return [
    [
      h("b", `${gpu.index} `),
      gpu.product,
      small(h("code", gpu.uuid)),
      gpu.migInstances.length > 0 && small(counted(gpu.migInstances.length, "MIG instance")),
    ],
    stateTag(gpuState(gpu)),
    gpu.owners.length ? gpu.owners.map((pod) => h("div", link(pod))) : small("nobody"),
    gpu.processes.length ? gpu.processes.map((each) => processLine(each, link)) : small(isRead ? "nobody" : "unknown"),
    [
      gpu.utilizationPercent !== undefined && [`${gpu.utilizationPercent}%`, bar(gpu.utilizationPercent)],
      gpu.memoryUsedBytes !== undefined && small(`${size(gpu.memoryUsedBytes)} of ${size(gpu.memoryBytes ?? 0)}`),
    ],
    health(gpu),
  ];
}

const exposure = (each) => h("div", `${counted(each.gpus.length, "GPU")} from ${each.container}`, small(each.cause));

function podCells(node, pod, link) {
  return [
    link(pod.pod),
    verdictTag(trusted("nodes", pod.verdict, pod.reason || pod.action)),
    pod.gpus.map((uuid) => h("div", gpuName(node.name, uuid))),
    pod.exposures?.length ? pod.exposures.map(exposure) : small(pod.exposures ? "nothing" : "unknown"),
    age(pod.since),
  ];
}

export function nodePage(view, name) {
  const node = cluster.nodes.get(name);
  const blocked = obstacle("nodes") || (!node && notice("No such node", `There is no GPU node named ${name}.`));
  if (blocked) return blocked;
  const link = podLinks(node);
  return [
    h("div.title", h("h1", name), nodeTag(node)),
    [node.message, ...node.alerts].map((text) => text && h("p.lead", sentence(text))),
    facts({ GPUs: node.gpuCount, Driver: node.driverVersion, "Last report": node.heartbeat && age(node.heartbeat) }),
    node.gpus.length > 0 &&
      section(
        "GPUs",
        cards(node),
        table(
          view,
          ["GPU", "State", "Given to", "On it", "Use", "Health"],
          node.gpus,
          (gpu) => gpu.index,
          (gpu) => gpuCells(gpu, link),
        ),
      ),
    node.pods.length > 0 &&
      section(
        "Pods",
        table(
          view,
          ["Pod", "Verdict", "Given", "Can also reach", "Since"],
          node.pods,
          (pod) => pod.uid,
          (pod) => podCells(node, pod, link),
        ),
      ),
  ];
}

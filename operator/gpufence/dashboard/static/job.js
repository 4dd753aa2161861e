// One job, as `gpufence explain` tells it: the cause and the next step, warnings, each worker's GPUs, the timeline.

import { all, cluster, jobVerdict, workerVerdict } from "./cluster.js";
import { h } from "./dom.js";
import { leakTable } from "./leaks.js";
import {
  age,
  bar,
  facts,
  gpuName,
  nodeLink,
  notice,
  obstacle,
  section,
  sentence,
  size,
  small,
  span,
  table,
  tag,
  verdictTag,
  warnings,
  wordTag,
} from "./parts.js";

function diagnosis(job) {
  const { attempt, cause, summary, worker, node, evidence, nextStep } = job.diagnosis;
  return section(
    attempt ? `Why attempt ${attempt} ended` : "Why it ended",
    h(
      "div.panel",
      h("p", tag("leaked", "✕", cause), " ", h("b", sentence(summary))),
      worker !== undefined && small(`Worker ${worker} failed first`, node && [", on ", nodeLink(node)], "."),
      evidence.length > 0 && [
        h("h3", "Evidence"),
        h(
          "ul",
          evidence.map((each) => h("li", each)),
        ),
      ],
      nextStep && [h("h3", "Next step"), h("p", nextStep)],
    ),
  );
}

function warning(condition) {
  return h(
    "li",
    { key: condition.type },
    tag("unhealthy", "▲", condition.type),
    h("span", sentence(condition.message || condition.reason), " Raised ", age(condition.lastTransitionTime), "."),
  );
}

function usage(use) {
  if (!use) return small("No record of use");
  if (!use.opened) return tag("unhealthy", "▲", "Never opened");
  const share = use.capacityBytes && Math.min(100, (100 * use.peakMemoryBytes) / use.capacityBytes);
  const notes = [
    use.computed === false && "never computed",
    use.meanUtilizationPercent !== undefined && `${use.meanUtilizationPercent}% mean use`,
    use.othersMemoryBytes > 0 && `pods that share it held ${size(use.othersMemoryBytes)}`,
  ];
  return h(
    "div",
    `Peak ${size(use.peakMemoryBytes)}`,
    use.capacityBytes > 0 && [` of ${size(use.capacityBytes)}`, bar(share)],
    small(notes.filter(Boolean).join(" · ")),
    use.intruderMemoryBytes > 0 && tag("leaked", "✕", `An intruder held ${size(use.intruderMemoryBytes)}`),
  );
}

function workerCells(worker) {
  const gpu = (uuid) =>
    h("div.pair", h("div", gpuName(worker.node, uuid)), h("div", usage(worker.use.find((each) => each.gpu === uuid))));
  return [
    [h("b", `${worker.index} `), worker.pod],
    worker.node ? nodeLink(worker.node) : small("none yet"),
    verdictTag(workerVerdict(worker)),
    worker.gpus.length ? worker.gpus.map(gpu) : small("none yet"),
  ];
}

function timeline(job) {
  return h(
    "ol.panel.timeline",
    job.history.map((moment, at) => {
      const next = job.history[at + 1];
      const notes = [
        moment.attempt > 0 && `attempt ${moment.attempt}`,
        next && span(Date.parse(next.at) - Date.parse(moment.at)),
      ];
      return h(
        "li",
        h("time", { datetime: moment.at }, new Date(moment.at).toLocaleString("sv")),
        h("span", wordTag(moment.phase), " ", moment.reason),
        small(notes.filter(Boolean).join(" · ")),
      );
    }),
  );
}

export function jobPage(view, namespace, name) {
  const job = cluster.jobs.get(`${namespace}/${name}`);
  const blocked =
    obstacle("jobs") || (!job && notice("No such job", `There is no TrainingJob ${namespace}/${name} in view.`));
  if (blocked) return blocked;
  // Records outlive jobs, so an earlier job of the same name may have left some.
  const leaks = all("leaks").filter(
    (leak) =>
      leak.namespace === namespace &&
      leak.created >= job.created &&
      leak.workload?.kind === "TrainingJob" &&
      leak.workload.name === name,
  );
  const avoided = job.avoid.filter((each) => Date.parse(each.until) > Date.now());
  return [
    h("div.title", h("h1", h("span", `${namespace}/`), name), wordTag(job.phase), verdictTag(jobVerdict(job))),
    (job.reason || job.message) && h("p.lead", job.reason && h("b", `${job.reason}. `), sentence(job.message)),
    facts({
      Workers: job.size,
      GPUs: job.gpus,
      Framework: job.framework,
      Attempt: job.attempt,
      Restarts: job.restarts,
      Requeues: job.requeues,
      Created: age(job.created),
      "Keeps away from": avoided.map((each) => `${each.node} (${each.reason})`).join(", "),
    }),
    job.diagnosis && diagnosis(job),
    warnings(job).length > 0 && section("Warnings", h("ul.attention", warnings(job).map(warning))),
    leaks.length > 0 && section("Leaks", leakTable(view, leaks)),
    job.workers.length > 0 &&
      section(
        "Workers",
        table(
          view,
          ["Worker", "Node", "Verdict", "GPUs given, and their use"],
          job.workers,
          (each) => each.index,
          workerCells,
        ),
      ),
    job.history.length > 0 && section("Timeline", timeline(job)),
  ];
}

// The queue, and the list of all jobs.

import { all, cluster, jobVerdict } from "./cluster.js";
import { h } from "./dom.js";
import {
  age,
  counted,
  jobLink,
  keyOf,
  noMatch,
  notice,
  obstacle,
  sentence,
  small,
  table,
  tag,
  verdictTag,
  warnings,
  wordTag,
} from "./parts.js";

export const isWaiting = (job) => job.phase === "Queued";

export function matchingJobs(view) {
  const words = (job) => [keyOf(job), job.phase, job.reason, ...job.workers.flatMap((each) => [each.pod, each.node])];
  return all("jobs").filter((job) => view.matches(new Set([job.namespace]), words(job).join(" ")));
}

const name = (job) => [h("b", jobLink(job)), small(job.namespace)];
const needs = (job) => job.size && [job.gpus && counted(job.gpus, "GPU"), small(counted(job.size, "worker"))];
const why = (job) => [job.reason && h("b", job.reason), h("div", sentence(job.message))];

export function queuePage(view) {
  const jobs = matchingJobs(view).filter(isWaiting);
  jobs.sort((a, b) => b.priority - a.priority || a.created.localeCompare(b.created) || (keyOf(a) < keyOf(b) ? -1 : 1));
  const cells = (job) => [
    name(job),
    needs(job),
    job.priority,
    job.reason || job.message ? why(job) : small("The operator has not looked at it yet."),
    age(job.created, ""),
  ];
  return (
    obstacle("jobs") || [
      h("div.title", h("h1", "Queue"), small("By priority, then age")),
      jobs.length
        ? table(view, ["Job", "Needs", "Priority", "Why it waits", "Age"], jobs, keyOf, cells)
        : all("jobs").some(isWaiting)
          ? noMatch()
          : notice("No job is waiting"),
    ]
  );
}

export function jobsPage(view) {
  const jobs = matchingJobs(view).sort(
    (a, b) => b.created.localeCompare(a.created) || keyOf(a).localeCompare(keyOf(b)),
  );
  const cells = (job) => [
    name(job),
    wordTag(job.phase),
    verdictTag(jobVerdict(job)),
    needs(job),
    [why(job), warnings(job).map((each) => tag("unhealthy", "▲", each.type))],
    age(job.created, ""),
  ];
  return (
    obstacle("jobs") || [
      h("div.title", h("h1", "Jobs"), small("Newest first")),
      jobs.length
        ? table(view, ["Job", "Phase", "Verdict", "Size", "Detail", "Age"], jobs, keyOf, cells)
        : cluster.jobs.size
          ? noMatch()
          : notice("No TrainingJobs", "Apply one with kubectl, and it appears here."),
    ]
  );
}

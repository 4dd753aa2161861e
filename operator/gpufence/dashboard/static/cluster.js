// The page's copy of the cluster, and how far it can be trusted.

const SILENCE_MS = 5000;
const RETRY_MS = 1000;
const TABLES = ["nodes", "jobs", "leaks"];
const GONE = { state: "disconnected", detail: "The gpufence dashboard command has stopped, or does not answer." };

export const cluster = { nodes: new Map(), jobs: new Map(), leaks: new Map(), sources: {}, server: "", scope: null };

export const isLive = (table) => cluster.sources[table].state === "live";

// What a reader may no longer see is not shown from memory.
export function all(table) {
  return ["forbidden", "missing", "loading"].includes(cluster.sources[table].state) ? [] : [...cluster[table].values()];
}

// Bad news stays on a page that is behind. Good news does not.
export function gpuState(gpu) {
  return isLive("nodes") || gpu.state === "leaked" || gpu.state === "unhealthy" ? gpu.state : "unverified";
}

export function trusted(table, verdict, reason) {
  return verdict === "Clean" && !isLive(table) ? ["Unverified", "Disconnected"] : [verdict, reason];
}

// A job's status is the operator's word, and the operator may be down too when a node stops verifying.
export function workerVerdict(worker) {
  const state = isLive("nodes") && cluster.nodes.get(worker.node)?.state;
  if (worker.verdict === "Clean" && !worker.verdictFinal && state && state !== "Verifying")
    return ["Unverified", state];
  return trusted("jobs", worker.verdict, worker.verdictReason);
}

export function jobVerdict(job) {
  const doubted = job.verdict === "Clean" && job.workers.map(workerVerdict).find(([verdict]) => verdict !== "Clean");
  return doubted || trusted("jobs", job.verdict, "");
}

function setSources(source) {
  for (const table of [...TABLES, "machines", "slices"]) cluster.sources[table] = source;
}

export function follow(changed) {
  let stream, timer;

  function close(source) {
    stream?.close();
    clearTimeout(timer);
    setSources(source);
    changed();
  }

  function lose() {
    close(GONE);
    timer = setTimeout(open, RETRY_MS);
  }

  function open() {
    let first = true;
    stream = new EventSource("events");
    timer = setTimeout(lose, SILENCE_MS);
    stream.onerror = lose;
    stream.onmessage = (event) => {
      const { changes, ...rest } = JSON.parse(event.data);
      if (first) for (const table of TABLES) cluster[table].clear();
      first = false;
      for (const [table, key, view] of changes) {
        if (view) cluster[table].set(key, view);
        else cluster[table].delete(key);
      }
      Object.assign(cluster, rest);
      clearTimeout(timer);
      timer = setTimeout(lose, SILENCE_MS);
      changed();
    };
  }

  // A browser allows six connections to one server, so tabs in the background give theirs up.
  function restart() {
    close({ state: "loading" });
    if (!document.hidden) open();
  }

  document.addEventListener("visibilitychange", restart);
  restart();
}

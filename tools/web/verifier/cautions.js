// The cautions that a receipt's events are enough for. Their data may hold anything that a key signed.

const field = (value, name) => (isObject(value) ? value.get(name) : undefined);
const items = (value) => (Array.isArray(value) ? value : []);
const numeric = (value) => (isInteger(value) ? Number(value) : ["Infinity", "-Infinity"].includes(value) ? Number(value) : value);
const sum = (values) => values.reduce((a, b) => a + b, 0);
const STATES_A_PLAN = /^(inspect.*|lm-eval|tau2-.*|swe-bench-(report|results))$/;
const NO_SHARE = /(?:^|[^a-z])(?:latency|time|duration|sec(?:ond)?s|ms|cost|usd|tokens|steps|turns|calls|errors|retries|count|num)(?:$|[^a-z])/;
const NOT_SEALED_FIRST = "its plan had not been sealed when its first result was recorded";

async function cautionsOf(events) {
  const found = [];
  const warn = (rule, message, index) => found.push({ rule, message, index, weight: rule === "run.retried" ? "note" : "warning" });
  const streams = new Map();
  for (const event of events) {
    if (!streams.has(event.stream)) streams.set(event.stream, []);
    streams.get(event.stream).push(event);
  }
  const superseded = new Set(events.filter((e) => e.type === "run.opened").map((e) => `run/${e.data.get("supersedes") ?? ""}`));
  const cited = new Set(events.flatMap((e) => [...e.refs.values()].flat()));
  for (const { data, index } of events.filter((e) => e.type === "history.lost")) {
    warn("loss.declared", `sealed history of this ledger is lost, so results or retractions may be missing: ${data.get("reason")}`, index);
  }
  for (const [stream, own] of streams) {
    const { type, data, index, id } = own.at(-1);
    if (type === "gate.rejected" || type === "gate.revoked") {
      warn("gate.withdrawn", `approval does not stand: ${type.slice(5)}, "${data.get("reason")}"`, index);
    } else if ((type === "campaign.registered" || type === "campaign.abandoned") && !cited.has(id)) {
      warn("campaign.unfinished", `it ${type === "campaign.abandoned" ? "was abandoned" : "is open"}, so this receipt shows no result of it`, index);
    } else if (type === "campaign.closed") {
      const [completed, planned] = ["completed", "planned"].map((name) => field(data.get("cells"), name));
      if (completed < planned) warn("campaign.lost_cells", `only ${completed} of ${planned} cells have a result`, index);
    } else if (stream.startsWith("files/")) {
      const files = own.flatMap((e) => items(e.data.get("files")));
      const written = new Set(files.filter((each) => !field(each, "sha256")).map((each) => field(each, "name")));
      const read = files.find((each) => !written.has(field(each, "name")) && !field(each, "for_tasks"));
      if (read) warn("files.undeclared", `its code read files that the plan does not name, such as ${field(read, "name")}`, index);
    } else if (own[0].type === "run.opened" && own.length > 1) {
      const about = (rule, message) => warn(rule, `${stream}: ${message}`, index);
      if (superseded.has(stream)) about("run.superseded", "a later run supersedes this version");
      await runCautions(own, about);
    }
  }
  return found;
}

// Return a run's parts, each with its plan, its listed tasks and its records.
function partsOf(events) {
  const parts = [];
  for (const { type, data } of events) {
    const part = parts[Number(data.get("part"))];
    if (type === "run.planned") {
      parts.push(...items(data.get("parts")).map((plan) => ({ plan, listed: [], records: [], names: new Set(), retried: new Set() })));
    } else if (type === "run.listed" && part) {
      part.listed.push(...items(data.get("tasks")));
    } else if (type === "run.retried" && part) {
      part.retried.add(JSON.stringify([data.get("task"), data.get("trial")]));
    } else if (type === "run.extended" && isObject(part?.plan)) {
      part.listed.push(...items(data.get("tasks")));
      part.plan = new Map([...part.plan, ["tasks", part.listed.length]]);
    } else if (["results.recorded", "results.carried"].includes(type) && part) {
      const columns = [...data.get("scores")];
      const errors = new Set(items(data.get("errors")).map(Number));
      for (const [name] of columns) part.names.add(name);
      items(data.get("tasks")).forEach((task, row) => {
        const scores = new Map(columns.map(([name, column]) => [name, numeric(column[row])]).filter(([, score]) => score !== null));
        part.records.push({ task, trial: data.get("trials")[row], scores, failed: errors.has(row) });
      });
    }
  }
  return parts;
}

async function runCautions(events, warn) {
  const [opened, last, parts] = [events[0].data, events.findLast((e) => e.type !== "run.text_added"), partsOf(events)];
  const measures = events.filter((e) => e.type === "run.measured").flatMap((e) => items(e.data.get("measures")));
  const wrong = measures.filter((each) => field(field(each, "outcome"), "status") === "mismatch").length;
  if (wrong) warn("run.agrees", `${wrong} of its stated figures differ from those of its records`);
  if (last.type !== "run.closed") return warn("run.finished", "it is still going, or was killed");

  const planned = ({ plan }) => Number(field(plan, "tasks") ?? 0) * Number(field(plan, "trials") ?? 1);
  const absent = sum(parts.map((part) => Math.max(0, planned(part) - part.records.length)));
  if (absent) warn("run.missing", `${absent} planned records are absent`);
  else if (measures.some((each) => field(field(each, "outcome"), "status") === "incomplete")) warn("run.missing", "its source computed a figure from more records than are here");
  const unscored = sum(parts.map(({ records, names }) => records.filter((r) => r.failed || r.scores.size < Math.max(1, names.size)).length));
  if (unscored) warn("run.unscored", `${unscored} records ended in an error or lack a score`);
  if (last.data.get("ending") !== "finished") warn("run.stopped", `it ended as ${last.data.get("ending")}`);
  if (!(await hasStatedPlan(opened, parts))) warn("run.unplanned", "no number of tasks was stated as its plan, so missing tasks cannot be detected");
  const isSubset = ({ plan }) => isInteger(field(plan, "tasks")) && Number(field(plan, "tasks")) < Number(field(plan, "dataset") ?? 0);
  if (parts.some(isSubset)) warn("run.subset", "its owner chose only some of the data set's tasks");
  if (measures.some((each) => isMisnamed(field(each, "figure")))) warn("run.misnamed", "a figure that is named a mean is not one");
  if (events.some((e) => e.type === "results.carried")) warn("run.carried", "some results were carried over from an attempt that preceded this plan");
  if (events.some((e) => e.type === "run.extended")) warn("run.grew", "some tasks were added after its plan was sealed");
  const remarks = items(last.data.get("remarks"));
  const doubt = remarks.find((each) => field(each, "topic") !== "note");
  if (doubt) warn("run.remarked", `its reader remarked: ${field(doubt, "message")}`);
  if (remarks.some((each) => field(each, "message") === NOT_SEALED_FIRST)) warn("run.sealed_late", "its plan was sealed only after its results had begun");

  const columns = parts.flatMap((part) => [...part.names].map((name) => ({ part, name, rows: part.records.filter((r) => r.scores.has(name)) })));
  const hasOutlier = ({ name, rows }) => [1, -1].some((sign) => isFarAbove(Float64Array.from(rows, (r) => sign * r.scores.get(name)).sort(), !NO_SHARE.test(name.toLowerCase())));
  if (columns.some(hasOutlier)) warn("run.outlier", "a score lies far outside the others' range");
  const retried = sum(parts.map((part) => part.retried.size));
  if (retried) {
    if (columns.some(restsOnRetries)) warn("run.retries", `${retried} trials were tried again; at their worst, they would move a mean far`);
    else warn("run.retried", `${retried} trials were tried again; evalledger verify gives the figure with those at their worst`);
  }
}

async function hasStatedPlan(opened, parts) {
  const filled = parts.filter((part) => part.records.length);
  if (filled.some(({ plan }) => (field(plan, "tasks") ?? null) === null)) return false;
  if (!filled.length || opened.get("mode") === "live" || STATES_A_PLAN.test(opened.get("format"))) return true;
  // The importer's --tasks is digested as ASCII JSON, with a space after each comma.
  const ascii = (text) => JSON.stringify(text).replace(/[^ -~]/g, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);
  for (const text of ['"stated size"', String(field(filled[0].plan, "tasks")), `[${filled[0].listed.map(ascii).join(", ")}]`]) {
    if (items(opened.get("requests")).includes(hex(await sha256(utf8(text))))) return true;
  }
  return false;
}

function isMisnamed(figure) {
  if (!/^\s*(mean|average)\s*$/i.test(field(figure, "name")) || field(figure, "unknown")) return false;
  const [statistic, reducer] = ["statistic", "reducer"].map((name) => field(field(figure, "formula"), name) ?? "mean");
  return statistic !== "mean" || !["mean", "each", ...(field(figure, "labels")?.values() ?? [])].includes(reducer);
}

function isFarAbove(sorted, mayBeShares) {
  const gapFromShares = sorted.every((each) => each === 0 || each >= 1) ? 0 : 1;
  const quarter = Math.floor(sorted.length / 4);
  for (let first = sorted.length - quarter; first < sorted.length; first++) {
    const [low, high] = [sorted[quarter], sorted[first - 1]];
    const wide = mayBeShares && low >= 0 && high <= 1 ? gapFromShares : 10 * Math.max(high - low, Math.abs(high), 1);
    if (sorted[first] > 1 && sorted[first] - high >= wide) return true;
  }
  return false;
}

function restsOnRetries({ part, name, rows }) {
  const low = rows.reduce((least, r) => Math.min(least, r.scores.get(name)), 0);
  const high = rows.reduce((most, r) => Math.max(most, r.scores.get(name)), 1);
  if (!Number.isFinite((high - low) * rows.length)) return false;
  // Each score becomes a share of the range: as recorded, at the least, and at the most.
  const byTask = new Map(rows.map((r) => [r.task, []]));
  for (const r of rows) {
    const share = (r.scores.get(name) - low) / (high - low);
    byTask.get(r.task).push(part.retried.has(JSON.stringify([r.task, r.trial])) ? [share, 0, 1] : [share, share, share]);
  }
  const means = (triples) => [0, 1, 2].map((at) => sum(triples.map((each) => each[at])) / triples.length);
  const tasks = [...byTask.values()].map(means);
  const [recorded, least, most] = means(tasks);
  const error = Math.sqrt(sum(tasks.map(([own]) => (own - recorded) ** 2))) / tasks.length;
  return Math.max(recorded - least, most - recorded) > Math.min(0.1, 2 * error + 3 / tasks.length) + 1e-9;
}

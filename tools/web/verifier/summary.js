// One sentence on what a verified receipt vouches for. Its data may hold anything that a key signed.

const MOST_DESCRIBED = 3;
const decimals = (value, digits) => Number(value).toFixed(digits);
const someOf = (phrases, joint) => [...phrases.slice(0, MOST_DESCRIBED), ...(phrases.length > MOST_DESCRIBED ? [`${phrases.length - MOST_DESCRIBED} more`] : [])].join(joint);

// Return the sentence, whether there is a result, and whether every criterion is stated as met.
function summaryOf({ verdict, events, grants }) {
  if (verdict === "failed") return { sentence: "This receipt vouches for nothing, as it failed its checks." };
  const streams = new Map();
  for (const event of events) {
    if (!streams.has(event.stream)) streams.set(event.stream, []);
    streams.get(event.stream).push(event);
  }
  const approvals = approvalsByPlan(events, grants);
  const results = [];
  let fallsShort = false;
  for (const own of streams.values()) {
    const close = own.find((each) => each.type === "campaign.closed");
    if (close && own[0].type === "campaign.registered") {
      const outcomes = items(close.data.get("criteria")).map((each) => field(each, "outcome"));
      fallsShort ||= outcomes.some((each) => each !== "met");
      results.push(campaignPhrase(close, outcomes, approvals.get(own[0].attachments.get("plan"))));
    } else if (own[0].type === "run.opened" && own.at(-1).type === "run.closed") {
      results.push(runPhrase(own));
    }
  }
  if (!results.length) {
    return { sentence: "This receipt holds no result that is final for a campaign or a run: it shows only some events, and who signed them.", isEmpty: true };
  }
  const retraction = events.find((each) => each.type === "result.retracted");
  const but = retraction ? `; but at event ${retraction.index} the operator retracted results: ${retraction.data.get("reason")}` : "";
  const opening = verdict === "passed" ? "This receipt vouches for" : "This receipt could not be fully checked, and states";
  return { sentence: `${opening} ${someOf(results, "; and ")}${but}.`, fallsShort };
}

// Return, by the name of a plan's attachment, each approver's latest answer to its gates.
function approvalsByPlan(events, grants) {
  const [plans, answers] = [new Map(), new Map()];
  for (const event of events) {
    const plan = plans.get(event.stream.slice(0, event.stream.lastIndexOf("/")));
    if (event.type === "gate.requested") {
      plans.set(event.stream, event.attachments.get("plan"));
    } else if (event.type.startsWith("gate.") && plan) {
      if (!answers.has(plan)) answers.set(plan, new Map());
      answers.get(plan).set(event.stream, { type: event.type, holder: grants.get(event.key).holder });
    }
  }
  return answers;
}

function campaignPhrase(close, outcomes, answers = new Map()) {
  const arms = items(close.data.get("arms")).filter((each) => (field(each, "mean") ?? null) !== null);
  const several = new Set(arms.map((each) => field(each, "target"))).size > 1;
  const means = arms.map((each) => `${field(each, "arm")} ${decimals(field(each, "mean"), 3)}` + (several ? ` on ${field(each, "target")}` : ""));
  const [completed, planned] = ["completed", "planned"].map((name) => field(close.data.get("cells"), name));
  const criteria = outcomes.length ? `criteria met: ${outcomes.filter((each) => each === "met").length} of ${outcomes.length}` : "it has no criteria";
  const refusal = [...answers.values()].find((each) => each.type !== "gate.approved");
  const holders = [...new Set([...answers.values()].map((each) => each.holder))].sort();
  let approval = holders.length ? `approved by ${holders.join(" and ")}` : "no approval is shown";
  if (refusal) approval = `approval does not stand, as ${refusal.holder} ${refusal.type.slice("gate.".length)} the gate`;
  const name = close.stream.slice("campaign/".length);
  return `the campaign ${name} (closed), with mean score ${means.join(", ") || "unknown"} over ${completed} of ${planned} cells; ${criteria}; ${approval}`;
}

function runPhrase(events) {
  const measures = events.filter((each) => each.type === "run.measured").flatMap((each) => items(each.data.get("measures")));
  const figures = [];
  for (const measure of measures) {
    const [figure, value] = [field(measure, "figure"), field(field(measure, "outcome"), "recomputed") ?? null];
    const labels = isObject(field(figure, "labels")) ? [...field(figure, "labels").values()].join(", ") : "";
    if (value !== null) figures.push(`${field(figure, "name")}${labels && ` (${labels})`} ${decimals(value, 4)}`);
  }
  const system = events[0].data.get("system");
  const earlier = events[0].data.get("supersedes");
  const name = events[0].stream.slice("run/".length) + (system ? ` of ${system}` : "") + (earlier ? `, which replaces ${earlier}` : "");
  const [where, mark] = ["where", "pass mark"].map((key) => field(events[0].data.get("settings"), key));
  const choices = (where ? `, keeping only the rows where ${where}` : "") + (mark ? `, counting each score of ${mark} or more as a pass` : "");
  return `the run ${name}, with ${someOf(figures, ", ") || "no figure"} over ${events.at(-1).data.get("records")} records${choices}; a run has no criteria and no approval`;
}

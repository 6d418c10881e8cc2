// The page. Whatever comes from a receipt is shown as text, and never as markup.

const HEADLINES = {
  passed: "Passed: the receipt holds",
  failed: "Failed: do not rely on this receipt",
  inconclusive: "Inconclusive: nothing wrong was found, but not all could be checked",
  unreadable: "No verdict",
};
const byId = (id) => document.getElementById(id);
let chosenFile = null;
let newestRun = 0;

// Spell out control and direction characters, so that a signer's text cannot pose as the page's.
const printable = (text) => text.replace(/[\p{C}\p{Zl}\p{Zp}]/gu, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);

function element(tag, ...children) {
  const made = document.createElement(tag);
  for (const child of children) made.append(isString(child) ? printable(child) : child);
  return made;
}

function dataBlock(data) {
  const plain = (_, value) => (isObject(value) ? Object.fromEntries(value) : isInteger(value) ? Number(value) : value);
  const block = element("pre");
  block.textContent = JSON.stringify(data, plain, 2).split("\n").map(printable).join("\n");
  return block;
}

function eventItem(event, grants) {
  const { role, holder } = grants.get(event.key);
  const signer = `${role} ${event.key.slice(0, 8)}` + (holder === null ? "" : ` (${holder})`);
  const time = event.time.slice(0, 19).replace("T", " ");
  const stream = event.stream.replace(/([0-9a-f]{12})[0-9a-f]{52}/g, "$1");
  const sentence = `Event ${event.index}, ${time} UTC, in ${stream}: ${event.type.replace(".", " ")}. Signed by ${signer}.`;
  const item = element("details", element("summary", sentence), dataBlock(event.data));
  item.open = event.type === "campaign.closed"; // Its data is the published figures.
  return item;
}

function findingItem({ rule, message, index, weight }) {
  const item = element("li", `${weight} [${rule}]${index === null ? "" : ` event ${index}`}: ${message}`);
  item.dataset.rule = rule;
  return item;
}

function shown({ findings, seal, events, grants }) {
  const parts = [element("ul", ...findings.slice(0, 200).map(findingItem))];
  if (!seal) return parts;
  const holders = new Set(events.map((each) => grants.get(each.key).holder).filter(isString));
  const story = element("div");
  for (const event of events) story.append(eventItem(event, grants));
  return [
    ...parts,
    element("p", `The ledger calls itself ${seal.origin}. Its seal covers ${seal.size} events, under the root ${seal.root}.`),
    element("p", `On the admin's word, the number of different named holders who signed these events is ${holders.size}.`),
    element("h2", "What happened (each time is its signer's claim)"),
    story,
  ];
}

async function judge(file, typed) {
  const unreadable = (message) => ({ verdict: "unreadable", parts: [element("p", message)] });
  const expected = typed.trim().toLowerCase();
  if (expected && !isDigest(expected)) return unreadable("A fingerprint has 64 hex digits. Paste all of them.");
  if (file.size > 2 ** 30) return unreadable("That file is larger than a receipt can be.");
  try {
    const outcome = await verifyReceipt(readReceipt(new Uint8Array(await file.arrayBuffer())), expected);
    const warned = outcome.verdict === "passed" && outcome.findings.some((each) => each.weight === "warning");
    return { verdict: outcome.verdict, warned, parts: shown(outcome) };
  } catch (error) {
    if (error instanceof Malformed) return unreadable(`That is no receipt, or it was cut: ${error.message}. Ask for it again.`);
    return unreadable(`This browser could not check it (${error.message}). Use a current one, or run: evalledger verify`);
  }
}

async function refresh() {
  if (!chosenFile) return;
  const [run, result, file] = [++newestRun, byId("result"), chosenFile];
  delete result.dataset.verdict;
  result.replaceChildren(element("p", "Checking\u2026"));
  const { verdict, warned, parts } = await judge(file, byId("fingerprint").value);
  if (run !== newestRun) return; // The reader has changed the file or the fingerprint meanwhile.
  const headline = element("h2", HEADLINES[verdict] + (warned ? ", but read its warnings" : ""));
  result.classList.toggle("warned", Boolean(warned));
  result.replaceChildren(headline, element("p", `File: ${file.name}`), ...parts);
  result.dataset.verdict = verdict;
}

function choose(file) {
  chosenFile = file ?? chosenFile;
  refresh();
}

byId("fingerprint").addEventListener("input", refresh);
byId("receipt").addEventListener("change", (event) => choose(event.target.files[0]));
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  byId("receipt").files = event.dataTransfer.files;
  choose(event.dataTransfer.files[0]);
});

// The page. Whatever comes from a receipt is shown as text, and never as markup.

const HEADLINES = {
  passed: "Passed: the receipt holds",
  failed: "Failed: do not rely on this receipt",
  inconclusive: "Inconclusive: nothing wrong was found, but not all could be checked",
  unreadable: "No verdict",
};
const byId = (id) => document.getElementById(id);
const RECEIPT_MARK = /"format"\s*:\s*"evalledger\.receipt\/1(\.1)?"/;
const WORST_FIRST = ["failed", "unreadable", "inconclusive", "passed"];
const NEEDS_SECURE_PAGE = "Browsers check no signatures on a page that came over plain http. Save this page, and open the saved file.";
let chosenFiles = [];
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
  return element("details", element("summary", sentence), dataBlock(event.data));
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

// Return the banner's words, and its colour if a pass must not look like a good result.
function bannerOf({ verdict, findings }, { isEmpty, fallsShort }) {
  if (verdict !== "passed") return { headline: HEADLINES[verdict] };
  const warned = findings.some((each) => each.weight === "warning");
  const limits = [isEmpty && "it shows no result", fallsShort && "not every criterion is met", warned && "read its warnings"].filter(Boolean);
  if (!limits.length) return { headline: HEADLINES.passed };
  return { headline: `${HEADLINES.passed}, but ${limits.join("; ")}`, tone: warned || fallsShort ? "warned" : "empty" };
}

async function judge(file, typed) {
  const unreadable = (message) => ({ verdict: "unreadable", headline: HEADLINES.unreadable, sentence: message, parts: [] });
  const expected = typed.replace(/\s/g, "").toLowerCase();
  if (!globalThis.crypto?.subtle) return unreadable(NEEDS_SECURE_PAGE);
  if (expected && !isDigest(expected)) return unreadable("A fingerprint has 64 hex digits. Paste all of them.");
  const { bytes, problem } = await file.content;
  if (problem) return unreadable(problem);
  try {
    const outcome = await verifyReceipt(readReceipt(bytes), expected);
    const summary = summaryOf(outcome);
    return { verdict: outcome.verdict, ...bannerOf(outcome, summary), sentence: summary.sentence, parts: shown(outcome) };
  } catch (error) {
    if (error instanceof Malformed && RECEIPT_MARK.test(new TextDecoder().decode(bytes))) {
      const findings = [finding("evidence.readable", error.message)];
      return { verdict: "failed", headline: HEADLINES.failed, sentence: "This receipt is cut short or damaged. Ask for it again.", parts: shown({ findings }) };
    }
    if (error instanceof Malformed) return unreadable(`That is no receipt, or it was cut: ${error.message}. Ask for it again.`);
    return unreadable(`This browser could not check it (${error.message}). Use a current one, or run: evalledger verify`);
  }
}

// Read a file once, when it is chosen, so that a verdict is always of those very bytes.
async function contentOf(file) {
  try {
    if ((await file.slice(0, 2).text()) === "PK") {
      return { problem: "That is a zip, such as an excerpt, and this page reads only receipts. For an excerpt, run: evalledger verify FILE --trust FINGERPRINT. For a whole archive, run evalledger audit in the same way." };
    }
    if (file.size > 2 ** 30) return { problem: "That file is larger than a receipt can be." };
    return { bytes: new Uint8Array(await file.arrayBuffer()) };
  } catch {
    return { problem: "That could not be read. If it is the folder of an excerpt, run: evalledger verify FOLDER --trust FINGERPRINT" };
  }
}

function fill(section, { verdict, headline, tone = "", sentence, parts }) {
  section.replaceChildren(element("h2", headline), element("p", element("strong", sentence)), ...parts);
  section.className = tone;
  section.dataset.verdict = verdict;
  return section;
}

// Several files get a section each, under the worst of their verdicts.
function together(results) {
  const verdict = WORST_FIRST.find((each) => results.some((result) => result.verdict === each));
  const short = results.filter((each) => each.verdict !== "passed" || each.tone);
  return {
    verdict,
    headline: `${results.filter((each) => each.verdict === "passed").length} of ${results.length} files passed`,
    tone: verdict === "passed" && short.length ? "warned" : "",
    sentence: short.length ? `Look closely at: ${short.map((each) => each.name).join(", ")}.` : "Each was checked by itself.",
    parts: results.map((each) => fill(element("section"), each)),
  };
}

async function refresh() {
  if (!chosenFiles.length) return;
  const [run, section, results] = [++newestRun, byId("result"), []];
  delete section.dataset.verdict;
  section.replaceChildren(element("p", "Checking\u2026"));
  for (const file of chosenFiles) {
    const result = await judge(file, byId("fingerprint").value);
    if (run !== newestRun) return; // The reader has changed the files or the fingerprint meanwhile.
    results.push({ ...result, name: file.name, parts: [element("p", `File: ${file.name}`), ...result.parts] });
  }
  fill(section, results.length === 1 ? results[0] : together(results));
}

function choose(files) {
  if (!files.length) return;
  chosenFiles = Array.from(files, (file) => ({ name: file.name, content: contentOf(file) }));
  // A browser reports no change if the name that it holds is chosen again, whatever the file holds now.
  byId("receipt").value = "";
  refresh();
}

if (!globalThis.crypto?.subtle) byId("result").append(element("p", element("strong", NEEDS_SECURE_PAGE)));
byId("fingerprint").addEventListener("input", refresh);
byId("receipt").addEventListener("change", (event) => choose(event.target.files));
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  choose(event.dataTransfer.files);
});

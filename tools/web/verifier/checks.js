// The checks, in the order of the format's page.

const ROLES = "admin log operator runner approver execution grader merge evaluator".split(" ");
const WEIGHTS = {
  "event.unknown": "inconclusive",
  "keys.unknown_role": "inconclusive",
  "trust.missing": "inconclusive",
  "keys.suspect": "warning",
  "retraction.in_receipt": "warning",
};

const finding = (rule, message, index = null) => ({ rule, message, index, weight: WEIGHTS[rule] ?? "error" });
const validAt = (grant, n) => grant.grantedAt < n && (grant.revokedAt === null || grant.revokedAt >= n);
const validKeys = (grants, role, n) => [...grants.values()].filter((g) => g.role === role && validAt(g, n));

function verdictOf(findings) {
  const weights = findings.map((each) => each.weight);
  if (weights.includes("error")) return "failed";
  return weights.includes("inconclusive") ? "inconclusive" : "passed";
}

// `expected` is the reader's fingerprint, or "". A failed receipt gives nothing but its findings.
async function verifyReceipt(receipt, expected) {
  const findings = [];
  const tree = await checkTree(receipt.entries, findings);
  if (findings.length) return { verdict: "failed", findings };
  const { grants, events } = await checkEvents(tree, receipt.skipsNotices, findings);
  const [first] = tree.events;
  for (const seal of tree.seals.values()) {
    if (!(await isSealed(seal, first.origin, grants))) {
      findings.push(finding("seal.signature", "no valid log key of this ledger signed the seal"));
    }
  }
  await checkAttachments(receipt.attachments, tree.events, findings);
  checkSuspects(events, grants, findings);
  if (!expected) {
    findings.push(finding("trust.missing", "paste the fingerprint that the ledger's owner gave you"));
  } else if (expected !== first.id) {
    findings.push(finding("trust.fingerprint", "this receipt is from another ledger"));
  }
  if (verdictOf(findings) === "failed") return { verdict: "failed", findings };
  for (const { data, index } of events.filter((each) => each.type === "result.retracted")) {
    const what = (data.get("tasks").length ? "some tasks of " : "") + data.get("stream");
    findings.push(finding("retraction.in_receipt", `the operator retracted ${what}: ${data.get("reason")}`, index));
  }
  findings.push(...(await cautionsOf(events)));
  const [seal] = tree.seals.values();
  return { verdict: verdictOf(findings), findings, seal, events, grants };
}

async function checkTree(entries, findings) {
  const tree = { events: [], seals: new Map(), roots: new Map() };

  async function attempt(rule, index, step) {
    try {
      return await step();
    } catch (error) {
      if (!(error instanceof Malformed)) throw error;
      findings.push(finding(rule, error.message, index));
      return null;
    }
  }

  let last = 0n;
  for (const [position, entry] of entries.entries()) {
    const proof = await attempt("receipt.proof", null, () => readProof(entry.proof));
    if (!proof) continue;
    const { index, seal } = proof;
    const hash = await sha256([0], utf8(entry.leaf));
    const roots = await attempt("receipt.proof", index, () => followPath(hash, proof));
    for (const [size, root] of roots ?? []) tree.roots.set(size, root);
    tree.seals.set(seal.note, seal);
    if (seal.text !== tree.seals.values().next().value.text) {
      findings.push(finding("receipt.one_seal", "its proof ends in another seal than the first", index));
    }
    const body = await attempt("event.form", index, () => readLeaf(entry.leaf));
    if (position === 0 ? index !== 0n : index <= last) {
      findings.push(finding("receipt.order", "the events do not rise in order from event 0", index));
    }
    last = index;
    tree.events.push({ ...body, index, id: hex(hash) });
  }
  return tree;
}

async function checkEvents(tree, skipsNotices, findings) {
  const [grants, heads, ids, events] = [new Map(), new Map(), new Set(), []];
  for (const event of tree.events) {
    const broken = (rule, message) => findings.push(finding(rule, message, event.index));
    const head = heads.get(event.stream) ?? { version: 0n, id: null };
    const continues = event.version === head.version + 1n && event.prev === head.id;
    const skips = event.version > head.version + 1n && event.prev !== null && event.prev !== head.id;
    if (!continues && !(skipsNotices && event.stream === "notices" && skips)) {
      broken("event.chain", "it does not continue its stream");
    }
    const { size, root } = Object.fromEntries(event.seen);
    const inRange = size <= event.index && (size >= 1n || event.index === 0n);
    if (!inRange || (tree.roots.get(size) ?? root) !== root) {
      broken("event.seen", "its signer saw another history than the sealed one");
    }
    for (const cited of [...event.refs.values()].flat()) {
      if (!cited.endsWith("/") && !ids.has(cited)) broken("event.refs", "it cites an event that is not here");
    }
    const refusal = await authenticate(event, tree.events[0].origin, grants);
    if (refusal) {
      broken(...refusal);
    } else {
      events.push(event);
      if (event.stream === "keys") await applyToKeys(event, grants, broken);
    }
    heads.set(event.stream, event);
    ids.add(event.id);
  }
  return { grants, events };
}

// Return the rule and the message for which an event takes no effect, or null.
async function authenticate(event, origin, grants) {
  if (event.origin !== origin) return ["event.origin", "it was signed for another ledger"];
  let signer = grants.get(event.key);
  if (event.index === 0n) {
    if (event.stream !== "keys" || event.type !== "ledger.opened") return ["keys.opened", "it does not open a ledger"];
    if (!isPublicKey(event.data.get("admin"))) return ["event.data", "it names no admin key"];
    signer = { key: publicKey(event.data.get("admin")), role: "admin" };
    if (hex(await sha256(signer.key)) !== event.key) return ["event.key", "its own admin key did not sign it"];
  } else if (!signer || !validAt(signer, event.index)) {
    return ["event.key", "its key had not been granted, or had been revoked"];
  }
  if (!(await signedBy(signer.key, event.message, event.signature))) return ["event.signature", "its signature does not match"];
  const row = TYPES.find((each) => each.type === event.type && BigInt(each.schema) === event.schema);
  if (!row) return ["event.unknown", `this page does not know ${event.type}; get a newer one`];
  if (row.role !== signer.role) return ["event.role", `${event.type} needs the ${row.role} role`];
  if (!new RegExp(`^(?:${row.streams})$`).test(event.stream)) return ["event.data", "it is on a wrong stream"];
  const wrong = DATA.has(event.type) ? wrongField(event.data, DATA.get(event.type)) : null;
  return wrong === null ? null : ["event.data", `its data is wrong in ${wrong}`];
}

async function applyToKeys({ type, data, index, key: grantedBy }, grants, broken) {
  async function grant(written, role, holder) {
    const key = publicKey(written);
    const id = hex(await sha256(key));
    if (isWeak(key)) broken("keys.weak", "it grants a weak key");
    if (!ROLES.includes(role)) broken("keys.unknown_role", `this page does not know the role ${role}`);
    if (grants.has(id)) broken("keys.granted_once", "it grants a key a second time");
    else grants.set(id, { key, role, holder, grantedBy, grantedAt: index, revokedAt: null, suspectFrom: null });
  }

  if (type === "key.granted") {
    await grant(data.get("public_key"), data.get("role"), data.get("holder"));
  } else if (type === "key.revoked") {
    const revoked = grants.get(data.get("key"));
    if (!revoked || revoked.revokedAt !== null) return broken("keys.revocable", "it revokes no valid key");
    if (["admin", "log"].includes(revoked.role) && validKeys(grants, revoked.role, index).length === 1) {
      broken("keys.last", `it revokes the last ${revoked.role} key`);
    }
    Object.assign(revoked, { revokedAt: index, suspectFrom: data.get("suspect_from") });
  } else if (index === 0n) {
    for (const role of ["admin", "log"]) await grant(data.get(role), role, null);
  } else {
    broken("keys.opened", "it opens the ledger a second time");
  }
}

async function isSealed(seal, origin, grants) {
  const outcomes = [];
  for (const line of seal.lines.filter((each) => each.name === origin)) {
    const claims = [];
    for (const { key } of validKeys(grants, "log", seal.size)) {
      if (hex(await sha256(utf8(origin), [0x0a, 0x01], key)).startsWith(line.hint)) {
        claims.push(await signedBy(key, utf8(seal.text), line.signature));
      }
    }
    if (claims.length) outcomes.push(claims.includes(true));
  }
  return seal.origin === origin && outcomes.length > 0 && !outcomes.includes(false);
}

async function checkAttachments(attachments, events, findings) {
  const named = new Set(events.flatMap((event) => [...event.attachments.values()]));
  for (const [name, bytes] of attachments) {
    const actual =
      name.startsWith("hmac-") && bytes.length >= 32
        ? "hmac-sha256:" + hex(await hmacSha256(bytes.subarray(0, 32), bytes.subarray(32)))
        : "sha256:" + hex(await sha256(bytes));
    if (!named.has(name) || actual !== name) {
      findings.push(finding("attachment.bytes", `no event names the bytes given as ${name.slice(0, 80)}`));
    }
  }
}

function checkSuspects(events, grants, findings) {
  const suspectFrom = new Map();
  for (const [id, grant] of grants) {
    const inherited = grant.grantedAt > 0n && suspectFrom.get(grant.grantedBy) <= grant.grantedAt;
    const starts = [inherited ? grant.grantedAt : null, grant.suspectFrom].filter((each) => each !== null);
    if (!starts.length) continue;
    const start = starts.reduce((a, b) => (a < b ? a : b));
    suspectFrom.set(id, start);
    const signed = events.find((event) => event.key === id && event.index >= start);
    if (signed) findings.push(finding("keys.suspect", `its key is suspect from event ${start}`, signed.index));
    // A close counts cells that the receipt leaves out.
    for (const close of grant.role === "runner" ? events.filter((each) => each.type === "campaign.closed") : []) {
      const began = events.find((each) => each.stream === close.stream).index;
      const earliest = [start, grant.grantedAt + 1n, began].reduce((a, b) => (a > b ? a : b));
      if (earliest < close.index && (grant.revokedAt === null || earliest <= grant.revokedAt)) {
        findings.push(finding("keys.suspect", `a runner's key is suspect from event ${start}, and may have signed results that this close counts`, close.index));
      }
    }
  }
}

// The file, leaves, proofs and seals. Each reader throws Malformed.

const PAYLOAD_TYPE = "application/vnd.evalledger.event.v1+json";
const STREAM = "[^\\p{White_Space}/]+(/[^\\p{White_Space}/]+)*";

const isString = (value) => typeof value === "string";
const isInteger = (value) => typeof value === "bigint";
const isObject = (value) => value instanceof Map;
const isFilled = (value) => isString(value) && value !== "";
const atLeast = (least) => (value) => isInteger(value) && value >= least;
const orNull = (test) => (value) => value === null || test(value);
const listOf = (test) => (value) => Array.isArray(value) && value.every(test);
const mapOf = (test) => (value) => isObject(value) && [...value.values()].every(test);
const exactly = (fields) => (value) => wrongField(value, fields) === null;

function matching(pattern) {
  const whole = new RegExp(`^(${pattern})$`, "u");
  return (value) => isString(value) && whole.test(value);
}

const isDigest = matching("[0-9a-f]{64}");
const isName = matching("[^\\p{White_Space}+\\x00-\\x1f]+");
const isPublicKey = matching("ed25519:[A-Za-z0-9+/]{42}[AEIMQUYcgkosw048]=");
const publicKey = (text) => fromBase64(text.slice("ed25519:".length));

function isTime(value) {
  if (!matching("(?!0000)\\d{4}-\\d\\d-\\d\\dT\\d\\d:\\d\\d:\\d\\d\\.\\d{6}Z")(value)) return false;
  // Date turns 30 February into a day of March, so it must give back what it was given.
  return new Date(value).toJSON()?.slice(0, 19) === value.slice(0, 19);
}

function wrongField(value, fields) {
  if (!isObject(value)) return "its whole value";
  const unknown = [...value.keys()].find((name) => !Object.hasOwn(fields, name));
  return unknown ?? Object.keys(fields).find((name) => !fields[name](value.get(name))) ?? null;
}

function record(value, fields, what) {
  const wrong = wrongField(value, fields);
  demand(wrong === null, `${what} is wrong in ${wrong?.slice(0, 80)}`);
  return Object.fromEntries(value);
}

function readReceipt(bytes) {
  const marked = hex(bytes.subarray(0, 3)) === "efbbbf";
  const optionalFiles = (value) => value === undefined || mapOf(isString)(value);
  const fields = {
    format: (value) => value === "evalledger.receipt/1" || value === "evalledger.receipt/1.1",
    entries: (value) => listOf(exactly({ leaf: isString, proof: isString }))(value) && value.length > 0,
    attachments: optionalFiles,
    anchors: optionalFiles,
  };
  const file = record(strictJson(bytes.subarray(marked ? 3 : 0)), fields, "the file");
  const decoded = (files) => new Map([...(files ?? [])].map(([name, text]) => [name, fromBase64(text)]));
  return {
    entries: file.entries.map((entry) => Object.fromEntries(entry)),
    attachments: decoded(file.attachments),
    anchors: decoded(file.anchors),
    skipsNotices: file.format === "evalledger.receipt/1.1",
  };
}

const BODY = {
  origin: isName,
  stream: matching(STREAM),
  version: atLeast(1n),
  prev: orNull(isDigest),
  seen: exactly({ size: atLeast(0n), root: isDigest }),
  type: isFilled,
  schema: isInteger,
  key: isDigest,
  time: isTime,
  refs: mapOf(listOf(matching(`[0-9a-f]{64}|${STREAM}/`))),
  attachments: mapOf(matching("(hmac-)?sha256:[0-9a-f]{64}")),
  data: isObject,
};

// The types whose data a verifier must understand, in schema 1.
const DATA = new Map([
  ["ledger.opened", { admin: isPublicKey, log: isPublicKey }],
  ["key.granted", { public_key: isPublicKey, role: isString, holder: isString }],
  ["key.revoked", { key: isDigest, reason: isString, suspect_from: orNull(atLeast(0n)) }],
  ["result.retracted", { stream: isString, tasks: listOf(isString), reason: isFilled }],
]);

function readLeaf(text) {
  const parts = text.split('"');
  const [payload, keyId, sig] = [parts[3], parts[13], parts[17]];
  const spelled = `{"payload":"${payload}","payloadType":"${PAYLOAD_TYPE}","signatures":[{"keyid":"${keyId}","sig":"${sig}"}]}`;
  demand(text === spelled && sig.length === 88, "it is not an envelope in the one spelling");
  const bytes = fromBase64(payload);
  demand(bytes.length <= 32768, "the body is too large");
  const body = record(strictJson(bytes), BODY, "the body");
  demand(body.key === keyId, "the envelope and the body name different keys");
  const header = `DSSEv1 ${PAYLOAD_TYPE.length} ${PAYLOAD_TYPE} ${bytes.length} `;
  return { ...body, message: join(utf8(header), bytes), signature: fromBase64(sig) };
}

function readProof(text) {
  const gap = text.indexOf("\n\n");
  const [header, ...lines] = text.slice(0, gap).split("\n");
  demand(gap >= 0 && header === "c2sp.org/tlog-proof@v1", "it is not a tlog-proof");
  if (lines[0]?.startsWith("extra ")) fromBase64(lines.shift().slice("extra ".length));
  demand(lines[0]?.startsWith("index "), "the proof has no index");
  const index = fromDecimal(lines.shift().slice("index ".length));
  return { index, path: lines.map(fromBase64), seal: readSeal(text.slice(gap + 2)) };
}

function readSeal(note) {
  const gap = note.lastIndexOf("\n\n");
  demand(gap >= 0 && note.endsWith("\n") && !/[\x00-\x09\x0b-\x1f]/.test(note), "the seal is no note");
  const [origin, size, root, ...further] = note.slice(0, gap).split("\n");
  demand(origin && root && further.every(isFilled), "the seal lacks a line");
  const lines = note.slice(gap + 2, -1).split("\n").map(readSignatureLine);
  const seal = { note, text: note.slice(0, gap + 1), origin, size: fromDecimal(size), lines };
  seal.root = hex(fromBase64(root));
  demand(isDigest(seal.root) && lines.length <= 100, "the seal has a wrong root, or too many lines");
  return seal;
}

function readSignatureLine(line) {
  const [dash, name, encoded, ...more] = line.split(" ");
  demand(dash === "\u2014" && isName(name) && encoded && !more.length, "a signature line is malformed");
  const bytes = fromBase64(encoded);
  demand(bytes.length > 4, "a signature line is too short");
  return { name, hint: hex(bytes.subarray(0, 4)), signature: bytes.subarray(4) };
}

// Check the path, and return the roots that it gives, as pairs of size and hex.
async function followPath(leafHash, { index, path, seal }) {
  demand(index < seal.size, "the index lies outside the sealed tree");
  const onTheLeft = [];
  for (let start = 0n, end = seal.size; end - start > 1n; ) {
    let part = 1n;
    while (part * 2n < end - start) part *= 2n;
    onTheLeft.unshift(index >= start + part);
    if (onTheLeft[0]) start += part;
    else end = start + part;
  }
  demand(path.length === onTheLeft.length, "the path has a wrong length");
  let [node, through, before] = [leafHash, leafHash, null];
  for (const [step, hash] of path.entries()) {
    demand(hash.length === 32, "a hash of the path has a wrong length");
    if (onTheLeft[step]) {
      node = await sha256([1], hash, node);
      through = await sha256([1], hash, through);
      before = before ? await sha256([1], hash, before) : hash;
    } else {
      node = await sha256([1], node, hash);
    }
  }
  demand(hex(node) === seal.root, "the proof does not lead from the event to the seal's root");
  return [[index, hex(before ?? (await sha256()))], [index + 1n, hex(through)]];
}

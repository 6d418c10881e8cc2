// Bytes, hashes, base64 and strict JSON.

class Malformed extends Error {}

function demand(condition, message) {
  if (!condition) throw new Malformed(message);
}

const utf8 = (text) => new TextEncoder().encode(text);
const hex = (bytes) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");

function join(...parts) {
  const whole = new Uint8Array(parts.reduce((sum, part) => sum + part.length, 0));
  let at = 0;
  for (const part of parts) {
    whole.set(part, at);
    at += part.length;
  }
  return whole;
}

async function sha256(...parts) {
  return new Uint8Array(await crypto.subtle.digest("SHA-256", join(...parts)));
}

async function hmacSha256(salt, content) {
  const key = await crypto.subtle.importKey("raw", salt, { name: "HMAC", hash: "SHA-256" }, false, ["sign"]);
  return new Uint8Array(await crypto.subtle.sign("HMAC", key, content));
}

function fromBase64(text) {
  let binary = null;
  try {
    binary = atob(text);
  } catch {
    // Refused below, with the spellings that atob lets through.
  }
  demand(binary !== null && btoa(binary) === text, "something is not canonical base64");
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < binary.length; at++) bytes[at] = binary.charCodeAt(at);
  return bytes;
}

function fromDecimal(text) {
  demand(/^(0|[1-9][0-9]{0,18})$/.test(text), "something is not a plain decimal number");
  return BigInt(text);
}

// JSON.parse keeps the last of two equal keys, and cannot tell 1 from 1.0.
// Here an object becomes a Map, and an integer a BigInt.
function strictJson(bytes) {
  let text;
  try {
    text = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    throw new Malformed("it is not UTF-8");
  }
  let at = 0;
  const invalid = () => new Malformed(`it is not valid JSON at character ${at}`);

  function match(pattern) {
    pattern.lastIndex = at;
    const found = pattern.exec(text);
    if (found) at = pattern.lastIndex;
    return found;
  }

  function take(character) {
    match(/[ \t\r\n]*/y);
    if (text[at] !== character) return false;
    at++;
    return true;
  }

  function restOfString() {
    const start = at - 1;
    while (at < text.length && text[at] !== '"') at += text[at] === "\\" ? 2 : 1;
    let string;
    try {
      string = JSON.parse(text.slice(start, ++at));
    } catch {
      throw invalid();
    }
    demand(string.isWellFormed(), "a string holds half of a surrogate pair");
    return string;
  }

  function members(closer, depth, readOne) {
    demand(depth < 128, "it is nested deeper than 128 levels");
    if (take(closer)) return;
    do readOne();
    while (take(","));
    if (!take(closer)) throw invalid();
  }

  function value(depth) {
    if (take('"')) return restOfString();
    if (take("[")) {
      const list = [];
      members("]", depth, () => list.push(value(depth + 1)));
      return list;
    }
    if (take("{")) {
      const object = new Map();
      members("}", depth, () => {
        if (!take('"')) throw invalid();
        const key = restOfString();
        demand(!object.has(key), `the key ${key.slice(0, 80)} is given twice`);
        if (!take(":")) throw invalid();
        object.set(key, value(depth + 1));
      });
      return object;
    }
    const word = match(/true|false|null/y);
    if (word) return JSON.parse(word[0]);
    const number = match(/-?(?:0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?/y);
    if (!number) throw invalid();
    if (number[1] || number[2]) {
      demand(Number.isFinite(Number(number[0])), "a number is too large");
      return Number(number[0]);
    }
    demand(Number.isSafeInteger(Number(number[0])), "an integer is too large");
    return BigInt(number[0]);
  }

  const whole = value(0);
  match(/[ \t\r\n]*/y);
  if (at !== text.length) throw invalid();
  return whole;
}

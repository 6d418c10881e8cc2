// WebCrypto verifies signatures, and accepts keys for which anyone can sign. We refuse those.

const FIELD = 2n ** 255n - 19n;
const GROUP_ORDER = 2n ** 252n + 27742317777372353535851937790883648493n;
const reduce = (n) => ((n % FIELD) + FIELD) % FIELD;
const littleEndian = (bytes) => BigInt("0x" + hex(bytes.toReversed()));

function power(base, exponent) {
  let result = 1n;
  for (; exponent > 0n; exponent >>= 1n) {
    if (exponent & 1n) result = (result * base) % FIELD;
    base = (base * base) % FIELD;
  }
  return result;
}

const CURVE_D = reduce(-121665n * power(121666n, FIELD - 2n));
const ROOT_OF_MINUS_ONE = power(2n, (FIELD - 1n) / 4n);

// RFC 8032, 5.1.3, in extended coordinates; null if the bytes are no point.
// The sign of x is dropped: a point and its negative have the same order.
function decodePoint(bytes) {
  const y = littleEndian(bytes) % 2n ** 255n;
  if (y >= FIELD) return null;
  const u = reduce(y * y - 1n);
  const v = reduce(CURVE_D * y * y + 1n);
  let x = reduce(u * v ** 3n * power(reduce(u * v ** 7n), (FIELD - 5n) / 8n));
  if (reduce(v * x * x) !== u) x = reduce(x * ROOT_OF_MINUS_ONE);
  return reduce(v * x * x) === u ? [x, y, 1n, reduce(x * y)] : null;
}

// RFC 8032, 5.1.4.
function addPoints([x1, y1, z1, t1], [x2, y2, z2, t2]) {
  const a = (y1 - x1) * (y2 - x2);
  const b = (y1 + x1) * (y2 + x2);
  const c = 2n * CURVE_D * t1 * t2;
  const d = 2n * z1 * z2;
  const [e, f, g, h] = [b - a, d - c, d + c, b + a].map(reduce);
  return [e * f, g * h, f * g, e * h].map(reduce);
}

function orderDivides(point, scalar) {
  let sum = [0n, 1n, 1n, 0n];
  for (; scalar > 0n; scalar >>= 1n) {
    if (scalar & 1n) sum = addPoints(sum, point);
    point = addPoints(point, point);
  }
  return sum[0] === 0n && sum[1] === sum[2];
}

function isSmallOrNoPoint(bytes) {
  const point = decodePoint(bytes);
  return point === null || orderDivides(point, 8n);
}

function isWeak(key) {
  return isSmallOrNoPoint(key) || !orderDivides(decodePoint(key), GROUP_ORDER);
}

async function signedBy(key, message, signature) {
  if (signature.length !== 64 || littleEndian(signature.subarray(32)) >= GROUP_ORDER) return false;
  if (isSmallOrNoPoint(key) || isSmallOrNoPoint(signature.subarray(0, 32))) return false;
  const imported = await crypto.subtle.importKey("raw", key, "Ed25519", false, ["verify"]);
  return crypto.subtle.verify("Ed25519", imported, signature, message);
}

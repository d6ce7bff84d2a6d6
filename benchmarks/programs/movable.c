// Small functions whose machine instructions are moved at random. Each is defined for all numbers, and for any two
// pointers into one array with 16 words behind each. `floats` is another array.
typedef unsigned long word;
typedef unsigned char byte;
typedef unsigned vector __attribute__((vector_size(16), aligned(4), may_alias));
#define FUNCTION(name) word name(word *a, word *b, word x, word y)

extern word total;
extern volatile word port;
extern float floats[16];
word note(word);          // reads and changes `total` and the array
void scramble(word *two); // reads and changes two words

FUNCTION(mix) {
  word p = x * 3 + y, q = (x >> 3) ^ (y << 5), r = p * q + x;
  a[0] = p - q;
  a[1] = r ^ y;
  return (r >> 7) + (p | 9) * (q & 0xff0) + a[2];
}

FUNCTION(swap) {
  word p = a[0], q = a[1], r = a[2];
  a[0] = q + x;
  a[1] = r ^ y;
  a[2] = p * 5;
  b[1] += q;
  return a[1] + b[0];
}

FUNCTION(indexed) {
  word old = a[x & 3];
  a[y & 3] = old + y;
  b[x & 1] ^= x;
  return a[(x >> 2) & 3] - old;
}

FUNCTION(bytes) {
  byte *p = (byte *)a;
  word whole = a[0];
  p[1] = x;
  p[3] += y;
  word again = a[0];
  a[1] = whole >> 8;
  p[sizeof(word) + 2] = again;
  return a[1] + again + (signed char)p[2];
}

FUNCTION(selects) {
  word least = x < y ? x : y, sum = x + a[0], carry = sum < x;
  word other = (long)(y - a[1]) < 0 ? a[2] : least + 7;
  b[0] = sum + carry;
  b[1] = (x & 4) ? other : sum;
  return least * 3 + (y == a[3]) + other;
}

FUNCTION(diamond) {
  word p = a[0] + x;
  if (x & 1) {
    a[0] = y;
    p += b[1] * 3;
  } else {
    b[1] = p ^ y;
    total += x;
  }
  a[2] = p;
  return p + a[0] + total;
}

FUNCTION(guarded) {
  word *p = (x & 2) ? a : 0, result = y;
  b[3] = x;
  if (y & 7) result += x / (y & 7);
  __asm__("" : "+r"(p));
  if (p) {
    result ^= p[1];
    p[2] = result;
  }
  return result + b[2];
}

FUNCTION(prefix) {
  word sum = y;
#pragma clang loop unroll(disable) vectorize(disable)
  for (word i = 0; i < (x & 7); i++) {
    word old = a[i];
    a[i] = sum;
    sum = sum * 3 + old + b[0];
  }
  b[1] = sum;
  return sum + a[1];
}

FUNCTION(search) {
#pragma clang loop unroll(disable)
  for (word i = 0; i < 6; i++) {
    if ((a[i] & 3) == (x & 3)) {
      b[i] = y;
      return i + a[0];
    }
    a[i + 1] += y;
    y = y * 5 + 1;
  }
  return y;
}

FUNCTION(calls) {
  word p = a[0] * x;
  total += y;
  word q = note(p + y);
  a[1] = q + total;
  if (q & 1) p += note(a[2]);
  return p ^ x ^ b[0];
}

FUNCTION(slots) {
  word two[2] = {x + a[0], y}, more[2] = {y * 3, b[1]};
  scramble(two);
  more[x & 1] += two[0];
  two[1] ^= more[0];
  scramble(two);
  return two[0] - two[1] * more[1];
}

FUNCTION(ports) {
  word p = port;
  port = x + 1;
  word q = port;
  port = p ^ y;
  total = total * 3 + q;
  a[0] = port;
  return p - q;
}

FUNCTION(reals) {
  float p = floats[0], q = floats[x & 3], r = (float)(int)(y & 255);
  floats[0] = q * r + 1;
  floats[1] = p - r;
  floats[2] = p > q ? p / 4 : q + p;
  a[0] += x;
  return floats[y & 3] < r;
}

FUNCTION(vectors) {
  vector *p = (vector *)a, *q = (vector *)b, one = p[0], other = p[1];
  p[0] = one * (unsigned)x + other;
  a[1] = y;
  p[1] = (one >> 3) ^ q[0];
  return a[0] + other[2];
}

FUNCTION(cases) {
  word p = a[0];
  switch (x & 7) {
  case 0: a[0] = y; break;
  case 1: p *= y; b[0] = p; break;
  case 2: total ^= p; break;
  case 3: p += note(y); break;
  case 5: b[2] -= y; p >>= 2; break;
  }
  b[1] = p;
  return a[0] + p;
}

FUNCTION(atomics) {
  a[1] = x;
  word p = __atomic_load_n(a, __ATOMIC_ACQUIRE);
  __atomic_store_n(a, p + y, __ATOMIC_RELEASE);
  word q = a[0];
  __atomic_store_n(a + 1, q * 3, __ATOMIC_RELAXED);
  return p + b[1];
}

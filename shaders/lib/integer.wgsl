// Integer arithmetic with Python's rounding. An i64 is a vec2<u32>, low word first.
// Signed / and % are avoided: some drivers get negative operands wrong.

fn i32_magnitude(a: i32) -> u32 { return select(u32(a), 0u - u32(a), a < 0); }

fn i32_trunc_divide(a: i32, b: i32) -> i32 {
  let quotient = i32(i32_magnitude(a) / i32_magnitude(b));
  return select(quotient, -quotient, (a < 0) != (b < 0));
}

fn i32_fmod(a: i32, b: i32) -> i32 { return a - i32_trunc_divide(a, b) * b; }

fn i32_floor_divide(a: i32, b: i32) -> i32 {
  return i32_trunc_divide(a, b) - i32(i32_fmod(a, b) != 0 && (a < 0) != (b < 0));
}

fn i32_remainder(a: i32, b: i32) -> i32 { return a - i32_floor_divide(a, b) * b; }
fn i32_shift_left(a: i32, n: i32) -> i32 { return select(a << (u32(n) & 31u), 0, u32(n) > 31u); }
fn i32_shift_right(a: i32, n: i32) -> i32 { return a >> min(u32(n), 31u); }
fn i32_pow(a: i32, n: i32) -> i32 { return i32(i64_pow(i64_from_i32(a), i64_from_i32(n)).x); }

fn u32_wide_mul(a: u32, b: u32) -> vec2<u32> {
  let low = (a & 0xffffu) * (b & 0xffffu);
  let first = (a >> 16u) * (b & 0xffffu) + (low >> 16u);
  let second = (a & 0xffffu) * (b >> 16u) + (first & 0xffffu);
  return vec2(a * b, (a >> 16u) * (b >> 16u) + (first >> 16u) + (second >> 16u));
}

fn i64_from_i32(a: i32) -> vec2<u32> { return vec2(u32(a), u32(a >> 31u)); }
fn i64_negative(a: vec2<u32>) -> bool { return a.y >= 0x80000000u; }
fn i64_nonzero(a: vec2<u32>) -> bool { return (a.x | a.y) != 0u; }
fn i64_neg(a: vec2<u32>) -> vec2<u32> { return i64_sub(vec2<u32>(), a); }
fn i64_abs(a: vec2<u32>) -> vec2<u32> { return select(a, i64_neg(a), i64_negative(a)); }
fn i64_max(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> { return select(a, b, i64_less(a, b)); }
fn i64_min(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> { return select(b, a, i64_less(a, b)); }
fn i64_sign(a: vec2<u32>) -> vec2<u32> { return i64_from_i32(select(i32(i64_nonzero(a)), -1, i64_negative(a))); }

fn i64_add(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
  let low = a.x + b.x;
  return vec2(low, a.y + b.y + u32(low < a.x));
}

fn i64_sub(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
  return vec2(a.x - b.x, a.y - b.y - u32(a.x < b.x));
}

fn i64_mul(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
  return u32_wide_mul(a.x, b.x) + vec2(0u, a.x * b.y + a.y * b.x);
}

fn i64_less(a: vec2<u32>, b: vec2<u32>) -> bool {
  return i32(a.y) < i32(b.y) || (a.y == b.y && a.x < b.x);
}

// Quotient in xy and remainder in zw.
fn u64_divide(a: vec2<u32>, b: vec2<u32>) -> vec4<u32> {
  if ((a.y | b.y) == 0u) { return vec4(a.x / b.x, 0u, a.x % b.x, 0u); }
  var quotient = a;
  var rest = vec2<u32>();
  for (var step = 0u; step < 64u; step++) {
    rest = vec2((rest.x << 1u) | (quotient.y >> 31u), (rest.y << 1u) | (rest.x >> 31u));
    quotient = vec2(quotient.x << 1u, (quotient.y << 1u) | (quotient.x >> 31u));
    if (rest.y > b.y || (rest.y == b.y && rest.x >= b.x)) {
      rest = i64_sub(rest, b);
      quotient.x |= 1u;
    }
  }
  return vec4(quotient, rest);
}

fn i64_trunc_divide(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
  let quotient = u64_divide(i64_abs(a), i64_abs(b)).xy;
  return select(quotient, i64_neg(quotient), i64_negative(a) != i64_negative(b));
}

fn i64_fmod(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
  return i64_sub(a, i64_mul(i64_trunc_divide(a, b), b));
}

fn i64_floor_divide(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
  let quotient = i64_trunc_divide(a, b);
  let inexact = any(i64_mul(quotient, b) != a);
  return i64_sub(quotient, vec2(u32(inexact && i64_negative(a) != i64_negative(b)), 0u));
}

fn i64_remainder(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
  return i64_sub(a, i64_mul(i64_floor_divide(a, b), b));
}

fn i64_pow(base: vec2<u32>, exponent: vec2<u32>) -> vec2<u32> {
  let one = vec2(1u, 0u);
  if (i64_negative(exponent)) {
    return select(vec2<u32>(), select(one, base, (exponent.x & 1u) != 0u), all(i64_abs(base) == one));
  }
  var product = one;
  var square = base;
  for (var n = exponent; i64_nonzero(n); n = i64_shift_right(n, one)) {
    product = select(product, i64_mul(product, square), (n.x & 1u) != 0u);
    square = i64_mul(square, square);
  }
  return product;
}

fn i64_shift_left(a: vec2<u32>, count: vec2<u32>) -> vec2<u32> {
  let n = count.x & 31u;
  let near = vec2(a.x << n, (a.y << n) | ((a.x >> 1u) >> (31u - n)));
  let shifted = select(near, vec2(0u, near.x), count.x >= 32u);
  return select(shifted, vec2<u32>(), count.y != 0u || count.x > 63u);
}

fn i64_shift_right(a: vec2<u32>, count: vec2<u32>) -> vec2<u32> {
  let total = select(count.x, 63u, count.y != 0u || count.x > 63u);
  let n = total & 31u;
  let near = vec2((a.x >> n) | ((a.y << 1u) << (31u - n)), u32(i32(a.y) >> n));
  return select(near, vec2(near.y, u32(i32(a.y) >> 31u)), total >= 32u);
}

// The top 32 bits, with a sticky bit for the rest, round as the whole number would.
fn i64_to_f32(a: vec2<u32>) -> f32 {
  let magnitude = i64_abs(a);
  var value = f32(magnitude.x);
  if (magnitude.y != 0u) {
    let zeros = countLeadingZeros(magnitude.y);
    let top = i64_shift_left(magnitude, vec2(zeros, 0u));
    value = f32(top.y | u32(top.x != 0u)) * bitcast<f32>((159u - zeros) << 23u);
  }
  return select(value, -value, i64_negative(a));
}

// Truncates. NaN and values out of range give the lowest i64, as x86 does.
fn i64_from_f32(x: f32) -> vec2<u32> {
  let bits = bitcast<u32>(x);
  let exponent = i32((bits >> 23u) & 0xffu) - 150;
  if (exponent >= 40) { return vec2(0u, 0x80000000u); }
  let mantissa = vec2((bits & 0x7fffffu) | 0x800000u, 0u);
  let count = vec2(u32(abs(exponent)), 0u);
  let magnitude = select(i64_shift_left(mantissa, count), i64_shift_right(mantissa, count), exponent < 0);
  return select(magnitude, i64_neg(magnitude), f32_signbit(x));
}

// Truncates. NaN and values out of range give the lowest i32, as x86 does.
fn i32_from_f32(x: f32) -> i32 {
  return select(i32(x), i32(-2147483647) - 1, (bitcast<u32>(x) & 0x7fffffffu) >= 0x4f000000u);
}

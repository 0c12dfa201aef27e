// complex64 functions of a vec2<f32>. On a branch cut, the sign of a zero part chooses the side.
// The square root, the tangents and the inverse functions follow Kahan's formulas.

fn c64_isnan(z: vec2<f32>) -> bool { return f32_isnan(z.x) || f32_isnan(z.y); }
fn c64_isinf(z: vec2<f32>) -> bool { return f32_isinf(z.x) || f32_isinf(z.y); }
fn c64_isfinite(z: vec2<f32>) -> bool { return f32_isfinite(z.x) && f32_isfinite(z.y); }
fn c64_nonzero(z: vec2<f32>) -> bool { return f32_nonzero(z.x) || f32_nonzero(z.y); }
fn c64_equal(a: vec2<f32>, b: vec2<f32>) -> bool { return !(c64_isnan(a) || c64_isnan(b)) && all(a == b); }
fn c64_conj(z: vec2<f32>) -> vec2<f32> { return vec2(z.x, f32_neg(z.y)); }
fn c64_neg(z: vec2<f32>) -> vec2<f32> { return vec2(f32_neg(z.x), f32_neg(z.y)); }
fn c64_times_i(z: vec2<f32>) -> vec2<f32> { return vec2(f32_neg(z.y), z.x); }
fn c64_over_real(z: vec2<f32>, x: f32) -> vec2<f32> { return vec2(f32_div(z.x, x), f32_div(z.y, x)); }
fn c64_reciprocal(z: vec2<f32>) -> vec2<f32> { return c64_div(vec2(1.0, 0.0), z); }
fn c64_rsqrt(z: vec2<f32>) -> vec2<f32> { return c64_reciprocal(c64_sqrt(z)); }
fn c64_log2(z: vec2<f32>) -> vec2<f32> { return c64_log(z) * 1.44269504; }
fn c64_sin(z: vec2<f32>) -> vec2<f32> { return c64_sinh(z.yx).yx; }
fn c64_cos(z: vec2<f32>) -> vec2<f32> { return c64_cosh(c64_times_i(z)); }
fn c64_tan(z: vec2<f32>) -> vec2<f32> { return c64_tanh(z.yx).yx; }
fn c64_asinh(z: vec2<f32>) -> vec2<f32> { return c64_asin(z.yx).yx; }
fn c64_atan(z: vec2<f32>) -> vec2<f32> { return c64_atanh(z.yx).yx; }

fn c64_mul(a: vec2<f32>, b: vec2<f32>) -> vec2<f32> {
  return vec2(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

// Smith's method, in which the divisor's squared size cannot overflow or vanish.
fn c64_div(a: vec2<f32>, b: vec2<f32>) -> vec2<f32> {
  if (!c64_nonzero(b)) { return a / abs(b); }
  let is_steep = abs(b.y) > abs(b.x);
  let top = select(a, vec2(a.y, -a.x), is_steep);
  let bottom = select(b, vec2(b.y, -b.x), is_steep);
  let slope = f32_div(bottom.y, bottom.x);
  return c64_over_real(vec2(top.x + top.y * slope, top.y - top.x * slope), bottom.x + bottom.y * slope);
}

fn c64_sign(z: vec2<f32>) -> vec2<f32> {
  return select(vec2(0.0), c64_over_real(z, f32_hypot(z.x, z.y)), c64_nonzero(z));
}

fn c64_lerp(start: vec2<f32>, end: vec2<f32>, weight: vec2<f32>) -> vec2<f32> {
  let is_early = dot(weight, weight) < 0.25;
  return select(end, start, is_early) + c64_mul(select(weight - vec2(1.0, 0.0), weight, is_early), end - start);
}

// A product in which zero wins over infinity and NaN, so that points on an axis stay on it.
fn f32_mul_keeping_zero(a: f32, b: f32) -> f32 {
  let zero = bitcast<f32>((bitcast<u32>(a) ^ bitcast<u32>(b)) & 0x80000000u);
  return select(zero, a * b, f32_nonzero(a) && f32_nonzero(b));
}

// As an exponent, z gives an infinite or zero size in no known direction.
fn c64_is_lost_infinity(z: vec2<f32>) -> bool { return f32_isinf(z.x) && !f32_isfinite(z.y); }

fn c64_exp(z: vec2<f32>) -> vec2<f32> {
  let size = f32_exp(z.x);
  let turn = vec2(f32_cos(z.y), f32_sin(z.y));
  if (c64_is_lost_infinity(z)) { return vec2(size, f32_mul_keeping_zero(size, turn.y)); }
  if (z.x > 88.0 && f32_nonzero(z.y)) {
    // A part may be finite though the size is not. `min` keeps the factors from being merged.
    let root = f32_exp(0.5 * z.x);
    return min(turn * root, vec2(f32_inf())) * root;
  }
  return vec2(size * turn.x, select(z.y, size * turn.y, f32_nonzero(z.y)));
}

fn c64_expm1(z: vec2<f32>) -> vec2<f32> {
  let whole = c64_exp(z);
  let sine = f32_sin(0.5 * z.y);
  let near = f32_expm1(z.x) * f32_cos(z.y) - 2.0 * sine * sine;
  return vec2(select(whole.x - 1.0, near, abs(z.x) < 1.0), whole.y);
}

fn c64_sigmoid(z: vec2<f32>) -> vec2<f32> {
  let is_left = f32_signbit(z.x);
  let small = c64_exp(select(c64_neg(z), z, is_left));
  return c64_div(select(vec2(1.0, 0.0), small, is_left), vec2(1.0 + small.x, small.y));
}

fn c64_log(z: vec2<f32>) -> vec2<f32> {
  let large = f32_max(abs(z.x), abs(z.y));
  let small = min(abs(z.x), abs(z.y));
  let ratio = select(0.0, f32_div(small, large), f32_nonzero(large));
  var size = f32_log(large) + 0.5 * f32_log1p(ratio * ratio);
  if (large > 0.5 && large < 2.0) { size = 0.5 * f32_log1p((large - 1.0) * (large + 1.0) + small * small); }
  return vec2(select(size, f32_inf(), c64_isinf(z)), f32_atan2(z.y, z.x));
}

fn c64_log1p(z: vec2<f32>) -> vec2<f32> {
  let far = c64_log(vec2(1.0 + z.x, z.y));
  let near = 0.5 * f32_log1p(z.x * (2.0 + z.x) + z.y * z.y);
  return vec2(select(far.x, near, all(abs(z) < vec2(0.5))), far.y);
}

fn c64_sqrt(z: vec2<f32>) -> vec2<f32> {
  if (!c64_nonzero(z)) { return vec2(0.0, z.y); }
  if (f32_isinf(z.y)) { return vec2(f32_inf(), z.y); }
  let scale = select(1.0, 0.5, any(abs(z) > vec2(1.0e37)));
  let scaled = abs(z) * (scale * scale);
  let large = sqrt(0.5 * (scaled.x + f32_hypot(scaled.x, scaled.y))) / scale;
  let small = f32_div(abs(z.y), 2.0 * large);
  let parts = select(vec2(large, small), vec2(small, large), f32_signbit(z.x));
  return vec2(parts.x, f32_copysign(parts.y, z.y));
}

fn c64_pow(base: vec2<f32>, exponent: vec2<f32>) -> vec2<f32> {
  let is_whole = !f32_nonzero(exponent.y) && exponent.x == trunc(exponent.x);
  if (is_whole && f32_isfinite(exponent.x) && abs(exponent.x) < 100.0) {
    var product = vec2(1.0, 0.0);
    var square = base;
    for (var n = u32(abs(exponent.x)); n != 0u; n >>= 1u) {
      product = select(product, c64_mul(product, square), (n & 1u) != 0u);
      square = c64_mul(square, square);
    }
    return select(product, c64_reciprocal(product), exponent.x < 0.0);
  }
  if (!c64_nonzero(base)) { return vec2(select(f32_nan(), 0.0, exponent.x > 0.0)); }
  return c64_exp(c64_mul(exponent, c64_log(base)));
}

fn c64_sinh(z: vec2<f32>) -> vec2<f32> {
  let real = select(f32_mul_keeping_zero(f32_sinh(z.x), f32_cos(z.y)), z.x, c64_is_lost_infinity(z));
  return vec2(real, f32_mul_keeping_zero(f32_cosh(z.x), f32_sin(z.y)));
}

fn c64_cosh(z: vec2<f32>) -> vec2<f32> {
  let real = select(f32_cosh(z.x) * f32_cos(z.y), abs(z.x), c64_is_lost_infinity(z));
  return vec2(real, f32_mul_keeping_zero(f32_sinh(z.x), f32_sin(z.y)));
}

fn c64_tanh(z: vec2<f32>) -> vec2<f32> {
  let tangent = f32_tan(z.y);
  let secant_squared = 1.0 + tangent * tangent;
  if (abs(z.x) > 11.0 && (f32_isfinite(z.y) || f32_isinf(z.x))) {
    let fading = f32_mul_keeping_zero(4.0 * tangent / secant_squared, f32_exp(-2.0 * abs(z.x)));
    return vec2(f32_copysign(1.0, z.x), fading);
  }
  let sine = f32_sinh(z.x);
  let top = vec2(secant_squared * sine * sqrt(1.0 + sine * sine), tangent);
  let regular = c64_over_real(top, 1.0 + secant_squared * sine * sine);
  return vec2(select(z.x, regular.x, f32_nonzero(z.x)), select(z.y, regular.y, f32_nonzero(z.y)));
}

// sqrt(1 - z) and sqrt(1 + z).
fn c64_roots_beside_one(z: vec2<f32>) -> vec4<f32> {
  return vec4(c64_sqrt(vec2(1.0 - z.x, f32_neg(z.y))), c64_sqrt(vec2(1.0 + z.x, z.y)));
}

// The size of the imaginary part of both asin(z) and acos(z).
fn c64_arc_height(z: vec2<f32>, roots: vec4<f32>) -> f32 {
  return select(f32_asinh(abs(roots.x * roots.w) + abs(roots.y * roots.z)), f32_inf(), c64_isinf(z));
}

fn c64_asin(z: vec2<f32>) -> vec2<f32> {
  let roots = c64_roots_beside_one(z);
  let angle = f32_atan2(z.x, select(abs(roots.x * roots.z) + abs(roots.y * roots.w), abs(z.y), c64_isinf(z)));
  return vec2(select(z.x, angle, f32_nonzero(z.x)), f32_copysign(c64_arc_height(z, roots), z.y));
}

fn c64_acos(z: vec2<f32>) -> vec2<f32> {
  let roots = c64_roots_beside_one(z);
  let angle = select(2.0 * f32_atan2(roots.x, roots.z), f32_atan2(abs(z.y), z.x), c64_isinf(z));
  return vec2(select(1.5707964, angle, f32_nonzero(z.x)), f32_copysign(c64_arc_height(z, roots), f32_neg(z.y)));
}

fn c64_acosh(z: vec2<f32>) -> vec2<f32> {
  let arc = c64_acos(z);
  return vec2(abs(arc.y), f32_copysign(arc.x, z.y));
}

fn c64_atanh(z: vec2<f32>) -> vec2<f32> {
  let x = abs(z.x);
  let y = abs(z.y);
  let gap = f32_hypot(1.0 - x, y);
  var size = select(0.25 * f32_log1p(4.0 * x / (gap * gap)), 0.5 * (0.69314718 - f32_log(gap)), gap < 1.0e-9);
  var angle = 0.5 * f32_atan2(2.0 * y, (1.0 - x) * (1.0 + x) - y * y);
  if (x > 1.0e9 || y > 1.0e9) {
    size = select(c64_reciprocal(vec2(x, y)).x, 0.0, c64_isinf(z));
    angle = select(1.5707964, y, f32_isnan(y));
  }
  return vec2(f32_copysign(select(0.0, size, f32_nonzero(x)), z.x), f32_copysign(angle, z.y));
}

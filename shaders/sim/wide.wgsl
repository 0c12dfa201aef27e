// Numbers with float32's digits and a far wider range: (m, e) stands for m * 2^e, with m from 1/2
// to 1. Zero has the lowest exponent, and infinity and NaN have the highest.
alias Wide = vec2<f32>;

fn wide_of(x: f32, exponent: f32) -> Wide {
  let bits = bitcast<u32>(x);
  let field = (bits >> 23u) & 0xffu;
  let usual = Wide(bitcast<f32>((bits & 0x807fffffu) | 0x3f000000u), exponent + f32(field) - 126.0);
  return select(select(usual, Wide(x, 1e6), field == 0xffu), Wide(0.0, -1e6), field == 0u);
}

fn two_to(exponent: f32) -> f32 {
  return bitcast<f32>(u32(clamp(exponent, -127.0, 127.0) + 127.0) << 23u);
}

fn narrow(a: Wide) -> f32 {
  let half = floor(0.5 * a.y);
  return opaque(a.x * two_to(half)) * two_to(a.y - half);
}

// An infinity that is only an overflow could vanish in a later pass's division.
fn narrow_or_nan(a: Wide) -> f32 {
  return select(narrow(a), f32_nan(), (a.y > 128.0) & f32_isfinite(a.x));
}

// Both on the scale of the larger.
fn aligned(a: Wide, b: Wide) -> vec3<f32> {
  let top = max(a.y, b.y);
  return vec3(opaque(a.x * two_to(a.y - top)), opaque(b.x * two_to(b.y - top)), top);
}

fn wide_negative(a: Wide) -> Wide { return Wide(-a.x, a.y); }
fn wide_absolute(a: Wide) -> Wide { return Wide(abs(a.x), a.y); }
fn wide_multiply(a: Wide, b: Wide) -> Wide { return wide_of(a.x * b.x, a.y + b.y); }
fn wide_divide(a: Wide, b: Wide) -> Wide { return wide_of(a.x / b.x, a.y - b.y); }
fn wide_scale(a: Wide, b: Wide) -> Wide { return select(wide_multiply(a, b), a, !f32_nonzero(a.x)); }

#for name, form in (("add", "v.x + v.y"), ("subtract", "v.x - v.y"), ("hypot", "f32_hypot(v.x, v.y)"))
fn wide_${name}(a: Wide, b: Wide) -> Wide {
  let v = aligned(a, b);
  return wide_of(${form}, v.z);
}

#end
#for name, form in (("less", "f32(v.x < v.y)"), ("less_equal", "f32(v.x <= v.y)"), ("equal", "f32(v.x == v.y)"), ("not_equal", "f32(v.x != v.y)"), ("arctan2", "f32_atan2(v.x, v.y)"))
fn narrow_${name}(a: Wide, b: Wide) -> f32 {
  let v = aligned(a, b);
  return ${form};
}

#end
fn wide_maximum(a: Wide, b: Wide) -> Wide {
  return select(a, b, f32_isnan(b.x) | (!f32_isnan(a.x) & (narrow_less(a, b) != 0.0)));
}

fn wide_minimum(a: Wide, b: Wide) -> Wide {
  return wide_negative(wide_maximum(wide_negative(a), wide_negative(b)));
}

fn wide_sqrt(a: Wide) -> Wide {
  let half = floor(0.5 * a.y);
  return wide_of(f32_sqrt(a.x * (1.0 + a.y - 2.0 * half)), half);
}

fn wide_exp(a: Wide) -> Wide {
  let x = narrow(a);
  let twos = select(0.0, round(x * 1.442695), (abs(x) > 80.0) & (abs(x) < 1e4));
  // The logarithm of two in two parts, the first of which multiplies exactly.
  return wide_of(f32_exp(opaque(x - twos * 0.693359375) + twos * 2.12194440e-4), twos);
}

fn wide_power(a: Wide, b: Wide) -> Wide {
  let y = narrow(b);
  // The base may be out of range, or the result.
  let is_far = max(abs(a.y), abs(a.y * y)) > 100.0;
  let twos = select(0.0, a.y, is_far & (abs(a.y) < 1e5) & (abs(y) < 100.0));
  let whole = round(twos * y);
  return wide_of(f32_branchless_power(narrow(Wide(a.x, a.y - twos)), y) * exp2(fma(twos, y, -whole)), whole);
}

fn narrow_log(a: Wide) -> f32 {
  let twos = select(0.0, a.y, (abs(a.y) > 100.0) & (abs(a.y) < 1e5));
  return f32_log(narrow(Wide(a.x, a.y - twos))) + twos * 0.69314718;
}

fn narrow_sign(a: Wide) -> f32 { return f32_sign(a.x); }
fn narrow_isfinite(a: Wide) -> f32 { return f32(f32_isfinite(a.x)); }

// The gamma distribution's density, tails and quantiles, in forms that cancel no digits in float32.

// x - log(1 + x), from x and from 1 + x, which each hold digits that the other may have lost.
fn log_excess(x: f32, ratio: f32) -> f32 {
  let s = x / (2.0 + x);
  let z = s * s;
  let series = s * (x - z * (0.6666667 + z * (0.4 + z * (0.2857143 + z * (0.2222222 + z * 0.1818182)))));
  return select(x - f32_log(ratio), series, abs(s) < 0.25);
}

// log(k!) less Stirling's formula for it, for k > 0.
fn stirling_error(k: f32) -> f32 {
  var shifted = k;
  var total = 0.0;
  for (var n = 0; n < 6 && shifted < 6.0; n++) {
    total += 0.5 / shifted - (shifted + 0.5) * log_excess(1.0 / shifted, 1.0 + 1.0 / shifted);
    shifted += 1.0;
  }
  let z = 1.0 / (shifted * shifted);
  return total + (0.083333336 - z * (0.0027777778 - z * 7.936508e-4)) / shifted;
}

// The log of mean^k e^-mean / k!, for any k >= 0. `gap` is k - mean.
fn log_poisson(k: f32, mean: f32, gap: f32) -> f32 {
  if (k == 0.0) { return -mean; }
  if (k >= 1.0) {
    return -k * log_excess(-gap / k, mean / k) - 0.5 * f32_log(k) - 0.9189385 - stirling_error(k);
  }
  return k * f32_log(mean) - mean - log_factorial_of_fraction(k);
}

fn log_factorial_of_fraction(k: f32) -> f32 {
  let series = k * (-0.5772157 + k * (0.822467 + k * (-0.4006856 + k * (0.2705808 - k * 0.2073856))));
  let next = k + 1.0;
  return select((k + 0.5) * f32_log1p(k) - next + 0.9189385 + stirling_error(next), series, k < 0.06);
}

// log(a) - digamma(a).
fn digamma_gap(a: f32) -> f32 {
  var shifted = a;
  var total = 0.0;
  for (var n = 0; n < 6 && shifted < 6.0; n++) {
    total += log_excess(1.0 / shifted, 1.0 + 1.0 / shifted);
    shifted += 1.0;
  }
  let z = 1.0 / (shifted * shifted);
  return total + 0.5 / shifted + z * (0.083333336 - z * (0.008333334 - z * 0.003968254));
}

// The integrals over s > 0 of g and of s g, where g is the density of log(t) at log(x) + side * s,
// relative to that at log(x). The nodes are those of a double-exponential rule. For x >= 2.
fn gamma_tail_integrals(a: f32, x: f32, side: f32) -> vec2<f32> {
  let width = 1.0 / (abs(x - a) + sqrt(x));
  var sums = vec2(0.0);
  for (var n = -19; n <= 22; n++) {
    let t = 0.15 * f32(n);
    let s = width * exp(t - exp(-t));
    let growth = f32_expm1(side * s);
    let excess = select(growth - side * s, log_excess(growth, 1.0 + growth), s < 0.4);
    sums += vec2(1.0, s) * (s * (1.0 + exp(-t)) * f32_exp(-s * abs(x - a) - x * excess));
  }
  return 0.15 * sums;
}

// The regularized lower and upper incomplete gamma functions.
fn gamma_tails(a: f32, x: f32) -> vec2<f32> {
  let is_limit = a == x && (a == 0.0 || f32_isinf(a));
  if (!f32_ordered(a, x) || a < 0.0 || x < 0.0 || is_limit) { return vec2(f32_nan()); }
  if (a == 0.0 || f32_isinf(x)) { return vec2(1.0, 0.0); }
  if (x == 0.0 || f32_isinf(a)) { return vec2(0.0, 1.0); }
  let density = f32_exp(log_poisson(a, x, a - x));
  if (x >= 2.0) {
    let tail = a * density * gamma_tail_integrals(a, x, select(-1.0, 1.0, x > a)).x;
    return select(vec2(tail, 1.0 - tail), vec2(1.0 - tail, tail), x > a);
  }
  var term = 1.0;
  var rising = 1.0;
  var power = 1.0;
  var alternating = 0.0;
  for (var n = 1.0; n < 18.0; n += 1.0) {
    term *= x / (a + n);
    rising += term;
    power *= -x / n;
    alternating += power / (a + n);
  }
  let lower = min(density * rising, 1.0);
  if (a >= 0.06) { return vec2(lower, 1.0 - lower); }
  let leading = a * f32_log(x) - log_factorial_of_fraction(a);
  return vec2(lower, -f32_expm1(leading) - a * f32_exp(leading) * alternating);
}

// How x moves with the shape at a fixed quantile.
fn gamma_quantile_slope(x: f32, a: f32) -> f32 {
  if (x >= 2.0) {
    let side = select(-1.0, 1.0, x > a);
    let sums = gamma_tail_integrals(a, x, side);
    let logarithm = select(f32_log(x / a), f32_log1p((x - a) / a), abs(x - a) < 0.25 * a);
    return x * (side * (logarithm + digamma_gap(a)) * sums.x + sums.y);
  }
  var weight = f32_log1p(a) - digamma_gap(a + 1.0) - f32_log(x);
  var term = x / a;
  var total = term * weight;
  for (var n = 1.0; n < 18.0; n += 1.0) {
    term *= x / (a + n);
    weight += 1.0 / (a + n);
    total += term * weight;
  }
  return total;
}

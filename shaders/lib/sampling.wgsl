// Samplers that draw until they accept. Each element has a key of its own, and counts its draws.
// Their loops are bounded where the chance of going on is far below that of a hardware fault.

// In (0, 1), and finer near 0.
fn open_uniform(bits: u32) -> f32 { return min((f32(bits) + 0.5) * 2.3283064e-10, 0.99999994); }

fn random_exponential(key: vec2<u32>, draw: u32) -> f32 {
  return -f32_log1p(-open_uniform(random_bits(key, vec2(draw, 2u)).x));
}

// Marsaglia and Tsang (2000).
fn random_gamma(key: vec2<u32>, shape: f32) -> f32 {
  if (!f32_isfinite(shape) || shape <= 0.0) { return select(shape, f32_nan(), shape < 0.0); }
  let centre = select(shape, shape + 1.0, shape < 1.0) - 0.33333334;
  let spread = 0.33333334 * inverseSqrt(centre);
  var cube = 1.0;
  var uniforms = vec2(0u);
  for (var draw = 0u; draw < 64u; draw++) {
    let normal = random_normal(random_bits(key, vec2(draw, 0u)));
    let root = 1.0 + spread * normal;
    uniforms = random_bits(key, vec2(draw, 1u));
    cube = root * root * root;
    let excess = log_excess(spread * normal * (root * root + root + 1.0), cube);
    if (root > 0.0 && f32_log(open_uniform(uniforms.x)) < 0.5 * normal * normal - centre * excess) { break; }
  }
  return centre * cube * select(1.0, f32_exp(f32_log(open_uniform(uniforms.y)) / shape), shape < 1.0);
}

// Waiting times for small rates, and Hörmann's PTRS (1993) from ten up.
fn random_poisson(key: vec2<u32>, rate: f32) -> f32 {
  if (!f32_isfinite(rate)) { return rate; }
  if (rate < 10.0) {
    var events = 0u;
    for (var time = 0.0; events < 64u; events++) {
      time += random_exponential(key, events);
      if (time >= rate) { break; }
    }
    return f32(events);
  }
  let b = 0.931 + 2.53 * sqrt(rate);
  let a = -0.059 + 0.02483 * b;
  for (var draw = 0u; draw < 64u; draw++) {
    let bits = random_bits(key, vec2(draw, 0u));
    let u = open_uniform(bits.x) - 0.5;
    let margin = max(0.5 - abs(u), 1e-9);
    let shift = floor((2.0 * a / margin + b) * u + fract(rate) + 0.43);
    let events = floor(rate) + shift;
    let height = open_uniform(bits.y) * (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b);
    if (events >= 0.0 && f32_log(height) <= log_poisson(events, rate, shift - fract(rate))) { return events; }
  }
  return floor(rate);
}

fn random_binomial(key: vec2<u32>, trials: f32, chance: f32) -> f32 {
  if (!f32_isfinite(trials) || f32_isnan(chance)) { return f32_nan(); }
  let count = max(floor(trials), 0.0);
  let rarer = random_rare_binomial(key, count, min(chance, 1.0 - chance));
  return select(rarer, count - rarer, chance > 0.5);
}

// For a chance of at most a half: waiting times for small means, and Hörmann's BTRS from ten up.
fn random_rare_binomial(key: vec2<u32>, count: f32, chance: f32) -> f32 {
  if (chance <= 0.0) { return 0.0; }
  let mean = count * chance;
  if (mean < 10.0) {
    var events = 0u;
    for (var trials = 0.0; events < 64u; events++) {
      trials += floor(random_exponential(key, events) / -f32_log1p(-chance)) + 1.0;
      if (trials > count) { break; }
    }
    return f32(events);
  }
  let deviation = sqrt(mean * (1.0 - chance));
  let b = 1.15 + 2.53 * deviation;
  let a = -0.0873 + 0.0248 * b + 0.01 * chance;
  let peak = log_binomial_weight(count, mean, floor(fract(mean) + chance));
  for (var draw = 0u; draw < 64u; draw++) {
    let bits = random_bits(key, vec2(draw, 0u));
    let u = open_uniform(bits.x) - 0.5;
    let margin = max(0.5 - abs(u), 1e-9);
    let shift = floor((2.0 * a / margin + b) * u + fract(mean) + 0.5);
    let events = floor(mean) + shift;
    if (events < 0.0 || events > count) { continue; }
    let height = open_uniform(bits.y) * (2.83 + 5.1 / b) * deviation / (a / (margin * margin) + b);
    if (f32_log(height) <= log_binomial_weight(count, mean, shift) - peak) { return events; }
  }
  return floor(mean);
}

// Up to a constant, the log probability of floor(mean) + shift: that of two Poisson counts.
fn log_binomial_weight(count: f32, mean: f32, shift: f32) -> f32 {
  let events = floor(mean) + shift;
  let gap = shift - fract(mean);
  return log_poisson(events, mean, gap) + log_poisson(count - events, count - mean, -gap);
}

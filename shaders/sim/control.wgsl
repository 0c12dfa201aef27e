// The clock and the step control of adaptive methods. The clock is the sum of two floats, since
// one alone stops counting small steps.
fn later(clock: vec2<f32>, size: f32) -> vec2<f32> { return carrying_add(clock.x, clock.y, size); }

fn between(early: vec2<f32>, late: vec2<f32>) -> f32 {
  return opaque(late.x - early.x) + opaque(late.y - early.y);
}

// Counted from the start, a time near zero would keep few digits in a run that heads for zero.
fn time_at(clock: vec2<f32>) -> f32 {
  let remaining = between(clock, job.span);
  let is_near_end = (abs(job.end) < abs(job.start)) & (remaining < clock.x);
  return select(job.start + job.direction * clock.x, job.end - job.direction * remaining, is_near_end);
}

fn scaled_square(value: f32, magnitude: f32, atol: f32) -> f32 {
  let ratio = value / max(atol + job.rtol * magnitude, 1e-37);
  return ratio * ratio;
}

// `error` is the mean of the scaled squares.
fn step_factor(error: f32, was_rejected: bool) -> f32 {
  let fitted = ${safety} * pow(clamp(error, 1e-20, 1e20), ${-0.5 / method.order});
  let bounded = clamp(fitted, ${min_factor}, select(${max_factor}, 1.0, was_rejected));
  return select(${min_factor}, bounded, f32_isfinite(error));
}

fn is_stuck(clock: vec2<f32>, size: f32, factor: f32) -> bool {
  return factor < 1.0 && size * factor < max(clock.x * ${2.0**-36}, 1e-36);
}

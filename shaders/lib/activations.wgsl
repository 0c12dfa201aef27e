// Activations and their slopes, in forms that cannot overflow.

fn f32_relu(x: f32) -> f32 { return select(max(x, 0.0), x, f32_isnan(x)); }

fn f32_lerp(start: f32, end: f32, weight: f32) -> f32 {
  let gap = end - start;
  return select(end - gap * (1.0 - weight), start + weight * gap, abs(weight) < 0.5);
}

fn f32_silu(x: f32) -> f32 { return x * f32_sigmoid(x); }

fn f32_silu_backward(grad: f32, x: f32) -> f32 {
  let gate = f32_sigmoid(x);
  return grad * gate * (1.0 + x * (1.0 - gate));
}

fn f32_hardswish_backward(grad: f32, x: f32) -> f32 {
  let outside = select(0.0, grad, x > 0.0);
  return select(grad * (x / 3.0 + 0.5), outside, !f32_isnan(x) & (abs(x) >= 3.0));
}

fn f32_elu(x: f32, alpha: f32, rate: f32) -> f32 {
  return select(x, f32_expm1(x * rate) * alpha, !f32_isnan(x) & (x <= 0.0));
}

fn f32_elu_backward(grad: f32, x: f32, slope_at_zero: f32, rate: f32) -> f32 {
  return select(grad, grad * slope_at_zero * f32_exp(x * rate), !f32_isnan(x) & (x <= 0.0));
}

fn f32_softplus(x: f32, beta: f32, threshold: f32) -> f32 {
  let curved = f32_div(f32_log1p(f32_exp(x * beta)), beta);
  return select(curved, x, !f32_isnan(x) & (x * beta > threshold));
}

fn f32_softplus_backward(grad: f32, x: f32, beta: f32, threshold: f32) -> f32 {
  return select(grad * f32_sigmoid(x * beta), grad, !f32_isnan(x) & (x * beta > threshold));
}

fn f32_log_sigmoid(x: f32) -> f32 { return f32_min(x, 0.0) - f32_log1p(f32_exp(-abs(x))); }

// The standard normal distribution function.
fn f32_phi(x: f32) -> f32 {
  let tail = 0.5 * f32_erfc_positive(abs(x) * 0.70710678);
  return select(1.0 - tail, tail, x < 0.0);
}

fn f32_gelu_slope(x: f32) -> f32 { return f32_phi(x) + x * f32_exp(-0.5 * x * x) * 0.39894228; }
fn f32_tanh_gelu_gate(x: f32) -> f32 { return f32_sigmoid(1.5957691 * (x + 0.044715 * x * x * x)); }

fn f32_tanh_gelu_slope(x: f32) -> f32 {
  let gate = f32_tanh_gelu_gate(x);
  return gate + x * gate * (1.0 - gate) * 1.5957691 * (1.0 + 0.134145 * x * x);
}

// The sum of two numbers of the form y * exp(x), in that form.
fn add_shifted(a: vec2<f32>, b: vec2<f32>) -> vec2<f32> {
  let share = f32_exp(-abs(a.x - b.x));
  return vec2(f32_max(a.x, b.x), select(a.y * share + b.y, a.y + b.y * share, a.x > b.x));
}

// One pass of a Stockham FFT along the middle dimension of [outer, length, inner]. The input holds
// transforms of length `done`, and each thread makes one element of those `radix` times as long.

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
  let task = (p.first_group + group.x) * ${threads}u + thread;
  if (task >= p.size) { return; }
  let place = task / p.inner % p.length;
  let span = p.done * p.radix;
  let frequency = place % span;
  let step = p.length / p.radix * p.inner;
  var source = p.x_offset + task + (place / span * p.done + place % p.done - place) * p.inner;
  var total = x[source];
  var turns = 0u;
  for (var term = 1u; term < p.radix; term++) {
    source += step;
    turns += frequency;
    turns -= select(0u, span, turns >= span);
    let z = x[source];
    let w = root_of_unity(turns, span) * vec2(1.0, p.direction);
    total += vec2(z.x * w.x - z.y * w.y, z.x * w.y + z.y * w.x);
  }
  out[task] = total * p.scale;
}

// exp(2 pi i k / n). Whole quarter turns come off in integers, since WGSL's sin and cos are coarse.
fn root_of_unity(k: u32, n: u32) -> vec2<f32> {
  let quarters = (4u * k + n / 2u) / n;
  let angle = f32(i32(4u * k - quarters * n)) / f32(n) * 1.5707963268;
  let square = angle * angle;
  let sine = angle * (1.0 + square * (-1.0 / 6.0 + square * (1.0 / 120.0
    + square * (-1.0 / 5040.0 + square * (1.0 / 362880.0)))));
  let cosine = 1.0 + square * (-0.5 + square * (1.0 / 24.0 + square * (-1.0 / 720.0
    + square * (1.0 / 40320.0 - square * (1.0 / 3628800.0)))));
  let turned = select(vec2(cosine, sine), vec2(-sine, cosine), (quarters & 1u) != 0u);
  return select(turned, -turned, (quarters & 2u) != 0u);
}

// What runs once for each state or operation has no branch, not even `&&`: see lib/branchless.wgsl.

// What every solver kernel is told. python/tablab/sim/_device/inputs.py packs it.
struct Job {
  // Each kind of kernel gives these its own meaning.
  call: vec4<u32>,
  members: u32,
  first_member: u32,
  saves: u32,
  steps: u32,
  max_steps: u32,
  event_slots: u32,
  seed: vec2<u32>,
  start: f32,
  direction: f32,
  span: vec2<f32>,
  dt: f32,
  last_dt: f32,
  first_step: f32,
  max_step: f32,
  rtol: f32,
  zero: u32,
  end: f32,
  values: array<vec4<f32>, 58>,
}

@group(0) @binding(0) var<uniform> job: Job;
@group(0) @binding(1) var<storage, read> data: array<f32>;
@group(0) @binding(2) var<storage, read> swept: array<f32>;

#for ending in endings
const ${ending.name} = ${ending.value}u;
#end

var<private> member: u32;
// The step number and one over the root of its size, which the noise depends on.
var<private> noise_step: u32;
var<private> noise_scale: f32;

fn swept_value(row: i32) -> f32 { return swept[u32(row) * job.members + member]; }

fn noise(channel: i32) -> f32 {
  let key = job.seed + vec2(0u, u32(channel));
  return noise_scale * random_normal(random_bits(key, vec2(job.first_member + member, noise_step)));
}

fn fixed_size(step: u32) -> f32 { return select(job.dt, job.last_dt, step + 1u == job.steps); }

// WGSL lets a compiler rearrange sums, which would cancel a carry. It cannot see through this.
fn opaque(x: f32) -> f32 { return bitcast<f32>(bitcast<u32>(x) ^ job.zero); }

// Kahan's summation: the new total, and what rounding left over for the next addition.
fn carrying_add(total: f32, carry: f32, change: f32) -> vec2<f32> {
  let gain = opaque(change + carry);
  let sum = opaque(total + gain);
  return vec2(sum, gain - opaque(sum - total));
}

// Whether a divisor has overflowed, or is so small that what it divides may have become zero.
fn is_extreme(x: f32) -> bool {
  let size = bitcast<u32>(x) & 0x7fffffffu;
  return (size - 1u < 0x0d800000u) | (size - 0x7e800000u <= 0x01000000u);
}
#if is_wide

#include sim/wide
#end

// The factors that dropout gives attention's weights in attention.wgsl.

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
  let at = (p.first_group + group.x) * ${threads}u + thread;
  if (at >= p.size) { return; }
  let dice = random_bits(vec2(p.seed_low, p.seed_high), vec2(at / p.keys, p.draw));
  let roll = random_mixed(vec4(dice.x), vec4(dice.y), vec4(at % p.keys)).x;
  emit(at, select(0.0, p.boost, roll >= p.threshold));
}

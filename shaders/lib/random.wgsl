// Counter-based random numbers: Threefry-2x32 with 20 rounds (Salmon et al., 2011).

fn threefry_round(x: vec2<u32>, rotation: u32) -> vec2<u32> {
  let sum = x.x + x.y;
  return vec2(sum, ((x.y << rotation) | (x.y >> (32u - rotation))) ^ sum);
}

fn threefry_rounds(x: vec2<u32>, r: vec4<u32>) -> vec2<u32> {
  return threefry_round(threefry_round(threefry_round(threefry_round(x, r.x), r.y), r.z), r.w);
}

fn random_bits(key: vec2<u32>, counter: vec2<u32>) -> vec2<u32> {
  let parity = key.x ^ key.y ^ 0x1bd11bdau;
  let even = vec4(13u, 15u, 26u, 6u);
  let odd = vec4(17u, 29u, 16u, 24u);
  var x = threefry_rounds(counter + key, even) + vec2(key.y, parity + 1u);
  x = threefry_rounds(x, odd) + vec2(parity, key.x + 2u);
  x = threefry_rounds(x, even) + vec2(key.x, key.y + 3u);
  x = threefry_rounds(x, odd) + vec2(key.y, parity + 4u);
  return threefry_rounds(x, even) + vec2(parity, key.x + 5u);
}

// In [0, 1).
fn random_uniform(bits: u32) -> f32 { return f32(bits >> 8u) * 5.9604645e-8; }

// Box-Muller. The built-in cos is good enough here: its argument stays within half a turn.
fn random_normal(bits: vec2<u32>) -> f32 {
  let radius = sqrt(max(-2.0 * log((f32(bits.x) + 0.5) * 2.3283064e-10), 0.0));
  return radius * cos(6.2831855 * (random_uniform(bits.y) - 0.5));
}

// A cheap run of numbers from one draw of `random_bits`, whose words are `first` and `second`.
fn random_mixed(first: vec4<u32>, second: vec4<u32>, counter: vec4<u32>) -> vec4<u32> {
  var x = (counter ^ first) * 0x9e3779b1u;
  x = ((x ^ (x >> vec4(16u))) + second) * 0x85ebca6bu;
  x = (x ^ (x >> vec4(13u))) * 0xc2b2ae35u;
  return x ^ (x >> vec4(16u));
}

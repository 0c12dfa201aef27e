#if has_dropout
fn dice_of(query: u32) -> vec2<u32> {
  return random_bits(vec2(p.seed_low, p.seed_high), vec2(batch * p.queries + query, p.draw));
}

fn kept(first: vec4<u32>, second: vec4<u32>, keys: vec4<u32>) -> vec4<f32> {
  return select(vec4(0.0), vec4(p.boost), random_mixed(first, second, keys) >= vec4(p.threshold));
}
#end

// float16 and bfloat16 as bit patterns, rounded to nearest even. These need no `shader-f16`, and
// avoid pack2x16float, whose rounding and overflow WGSL leaves open.

fn f16_decode(bits: u32) -> f32 {
  let magnitude = bits & 0x7fffu;
  var wide = (magnitude << 13u) + select(0x38000000u, 0x70000000u, magnitude >= 0x7c00u);
  wide = select(wide, bitcast<u32>(f32(magnitude) * 5.9604645e-8), magnitude < 0x400u);
  return bitcast<f32>(wide | ((bits & 0x8000u) << 16u));
}

fn f16_encode(x: f32) -> u32 {
  let magnitude = bitcast<u32>(x) & 0x7fffffffu;
  var bits = min((magnitude - 0x38000000u + 0xfffu + ((magnitude >> 13u) & 1u)) >> 13u, 0x7c00u);
  bits = select(bits, u32(round(abs(x) * 16777216.0)), magnitude < 0x38800000u);
  bits = select(bits, 0x7e00u, magnitude > 0x7f800000u);
  return bits | ((bitcast<u32>(x) >> 16u) & 0x8000u);
}

fn bf16_decode(bits: u32) -> f32 { return bitcast<f32>(bits << 16u); }

fn bf16_encode(x: f32) -> u32 {
  let bits = bitcast<u32>(x);
  return select((bits + 0x7fffu + ((bits >> 16u) & 1u)) >> 16u, 0x7fc0u, f32_isnan(x));
}

fn f16_decode_quad(bits: vec2<u32>) -> vec4<f32> {
  return vec4(
    f16_decode(bits.x & 0xffffu), f16_decode(bits.x >> 16u),
    f16_decode(bits.y & 0xffffu), f16_decode(bits.y >> 16u));
}

fn bf16_decode_quad(bits: vec2<u32>) -> vec4<f32> {
  return bitcast<vec4<f32>>(vec4(bits.x << 16u, bits.x & 0xffff0000u, bits.y << 16u, bits.y & 0xffff0000u));
}

// For subgroup matrices, whose trial shows that the built-in serves on their adapter.
fn f16_pack_eight(low: vec4<f32>, high: vec4<f32>) -> vec4<u32> {
  return vec4(pack2x16float(low.xy), pack2x16float(low.zw), pack2x16float(high.xy), pack2x16float(high.zw));
}

// Copies the rows of one or two arrays, side by side, into the float16 cells that
// attention_matrices.wgsl reads. Past their ends, rows and widths are zeros.
//
// A row ends with a note. With `scaled`, that holds the power of two that each half was divided by,
// and 1 if float16 could not hold the row even so.

#include engine/sources
const CELLS = ${span // 8}u;
const PITCH = ${len(sources) * span // 8 + 1}u;
#if scaled
var<workgroup> extremes: array<vec4<u32>, ${threads}>;
#end

#for source in sources
#for s in [source.name]
fn ${s}_quad(start: u32, row: u32, first: u32) -> vec4<f32> {
  let at = start + min(row, p.count - 1u) * p.${s}_row;
#if source.run == 4
  let found = ${s}_four(at + first);
#else
  let found = vec4(${", ".join("%s_scalar(at + (first + %du) * p.%s_step)" % (s, e, s) for e in range(4))});
#end
  return select(vec4(0.0), found, vec4(row < p.count) & (first + vec4(0u, 1u, 2u, 3u) < vec4(p.${s}_width)));
}
#end
#end

#if scaled
// The bits of the largest magnitude, and the negated bits of the least that is not zero.
fn extremes_of(low: vec4<f32>, high: vec4<f32>) -> vec2<u32> {
  let first = bitcast<vec4<u32>>(low) & vec4(0x7fffffffu);
  let second = bitcast<vec4<u32>>(high) & vec4(0x7fffffffu);
  let most = max(first, second);
  let least = max(vec4(0u) - first, vec4(0u) - second);
  return vec2(max(max(most.x, most.y), max(most.z, most.w)), max(max(least.x, least.y), max(least.z, least.w)));
}

// What brings a row to just under 2^15, and whether that fails it. Three such factors are
// multiplied together, so each must stay well inside float32's range.
fn fit(found: vec2<u32>) -> vec2<f32> {
  if (found.x == 0u) { return vec2(0.0); }
  let exponent = clamp(found.x >> 23u, 127u - 60u, 127u + 40u);
  let unit = bitcast<f32>((exponent - 14u) << 23u);
  let is_lost = exponent != found.x >> 23u || 0u - found.y < bitcast<u32>(unit * ${exact_from});
  return vec2(unit, f32(is_lost));
}
#end

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
  let cell = thread % ${lanes}u;
  let line = (p.first_group + group.x) * ${threads // lanes}u + thread / ${lanes}u;
  let batch = line / p.padded;
  let row = line - batch * p.padded;
#for n, source in enumerate(sources)
#for s in [source.name]
  let start${n} = p.${s}_offset + ${s}_batch(batch);
  var low${n} = ${s}_quad(start${n}, row, 8u * cell);
  var high${n} = ${s}_quad(start${n}, row, 8u * cell + 4u);
#end
#end
  var note = vec4(0.0);
#if scaled
  extremes[thread] = vec4(extremes_of(low0, high0), ${"extremes_of(low1, high1)" if len(sources) > 1 else "0u, 0u"});
  workgroupBarrier();
  var all = vec4(0u);
  for (var other = 0u; other < CELLS; other++) { all = max(all, extremes[thread - cell + other]); }
#for n in range(len(sources))
  let fit${n} = fit(all.${("xy", "zw")[n]});
  let scale${n} = bitcast<f32>(0x7f000000u - bitcast<u32>(fit${n}.x));
  low${n} *= scale${n};
  high${n} *= scale${n};
  note[${n}] = fit${n}.x;
  note.z += fit${n}.y;
#end
#end
  if (batch >= p.batches || cell >= CELLS) { return; }
#for n in range(len(sources))
  out[line * PITCH + ${n}u * CELLS + cell] = f16_pack_eight(low${n}, high${n});
#end
  if (cell == 0u) { out[line * PITCH + PITCH - 1u] = bitcast<vec4<u32>>(note); }
}

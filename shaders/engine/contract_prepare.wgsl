// Prepares a factor for float16 matrices. With `packs`, it is copied into whole, aligned cells.
//
// With `scaled`, each row gets a range: the power of two that brings its largest finite element to
// just under 2^15; the size below which a scaled sum may be spoilt by the elements that float16 then
// drops; and, in the low 30 bits of a third number, the place of that largest element.
//
// A workgroup is `teams` by `lanes` threads. A team has one row, or four that lie side by side.

#include engine/contract_sides
const STEP = ${4 if along_k else 1}u;
const STRIDE = ${lanes}u * STEP;
const AT_ONCE = ${at_once}u;
var<private> start: a_Place;
var<private> row: u32;

// Four neighbours, or zeros. The loads are made in any case, since loads under branches would wait
// for each other.
fn quad(k: u32) -> vec4<f32> {
#if run == 4
  let found = a_four(start + a_outer(row) + a_inner(k));
#elif along_k
  let found = vec4(${", ".join("a_element(start + a_outer(row) + a_inner(k + %du))" % e for e in range(4))});
#else
  let found = vec4(${", ".join("a_element(start + a_outer(row + %du) + a_inner(k))" % e for e in range(4))});
#end
  let places = vec4(0u, 1u, 2u, 3u);
  return select(vec4(0.0), found, (k + places * (STEP / 4u) < vec4(p.length)) & (row + places * (1u / STEP) < vec4(p.a_count)));
}

#if scaled
var<workgroup> partial: array<vec4<f32>, ${teams * lanes}>;

// Zero for what is not finite.
fn magnitudes(x: vec4<f32>) -> vec4<f32> {
  let bits = bitcast<vec4<u32>>(x) & vec4(0x7fffffffu);
  return bitcast<vec4<f32>>(select(bits, vec4(0u), bits >= vec4(0x7f800000u)));
}

#for name, combine in [("largest", "max(%s, %s)"), ("total", "(%s + %s)")]
fn team_${name}(own: vec4<f32>, thread: u32) -> vec4<f32> {
  var all = ${"vec4(%s)" % (combine % (combine % ("own.x", "own.y"), combine % ("own.z", "own.w"))) if along_k else "own"};
#for reach in [n for n in (1, 4, 16, 64) if n < lanes]
  workgroupBarrier();
  partial[thread] = all;
  workgroupBarrier();
#for n in range(1, min(4, lanes // reach))
  all = ${combine % ("all", "partial[thread ^ %du]" % (n * reach * (1 if along_k else teams)))};
#end
#end
  return all;
}
#end
#end

@compute @workgroup_size(${teams * lanes})
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
  let member = ${"thread %% %du" % lanes if along_k else "thread / %du" % teams};
  let team = (p.first_group + group.x) * ${teams}u + ${"thread / %du" % lanes if along_k else "thread %% %du" % teams};
  let batch = team / p.teams_in_batch;
  row = (team - batch * p.teams_in_batch) * (4u / STEP);
  start = a_start(batch);
  let end = select(0u, p.padded_length, batch < p.batches);
#if scaled
  var largest = vec4(0.0);
// The negated bits of the least magnitude that is not zero.
  var least = vec4(0u);
  for (var k = member * STEP; k < end; k += AT_ONCE * STRIDE) {
#for n in range(at_once)
    let x${n} = quad(k + ${n}u * STRIDE);
#end
#for n in range(at_once)
    largest = max(largest, magnitudes(x${n}));
    least = max(least, vec4(0u) - bitcast<vec4<u32>>(magnitudes(x${n})));
#end
  }
  let peak = team_largest(largest, thread);
  let exponent = max(bitcast<vec4<u32>>(peak) >> vec4(23u), vec4(15u));
  let scale = bitcast<vec4<f32>>((268u - exponent) << vec4(23u));
  let drops = (least != vec4(0u)) & (bitcast<vec4<f32>>(vec4(0u) - least) * scale < vec4(${exact_from}));
  let is_doubtful = any(team_largest(vec4<f32>(drops), thread) > vec4(0.0));
  var doubt = vec4(0.0);
// The bits of an ordinary float, whose order is that of the places.
  var place = vec4(0x40000000u);
#else
  let scale = 1.0;
#end

  for (var k = member * STEP; k < end${"" if packs else " && is_doubtful"}; k += AT_ONCE * STRIDE) {
#for n in range(at_once)
    let x${n} = quad(k + ${n}u * STRIDE);
#end
#for n in range(at_once)
    {
      let at = k + ${n}u * STRIDE;
#if packs
      let narrow = x${n} * scale;
      if (at < end) {
        packed[${"(team * p.padded_length + at) / 4u" if along_k else "(batch * p.length + at) * p.teams_in_batch + row / 4u"}] = vec2(pack2x16float(narrow.xy), pack2x16float(narrow.zw));
      }
#end
#if scaled
// A dropped part is at most 2^-24, and meets a factor below 2^15. It may be 2^-8 of the sum.
      if (is_doubtful) {
        let size = magnitudes(x${n});
        let is_small = (size > vec4(0.0)) & (size * scale < vec4(${exact_from}));
        doubt += select(vec4(0.0), clamp(size * scale * 8388608.0, vec4(1e-30), vec4(0.5)), is_small);
        place = select(place, 0x40000000u + at + vec4(0u, 1u, 2u, 3u) * (STEP / 4u), (size == peak) & (size > vec4(0.0)));
      }
#end
    }
#end
  }
#if scaled
  doubt = team_total(doubt, thread);
  let found = team_largest(bitcast<vec4<f32>>(place), thread);
  if (member == 0u && batch < p.batches) {
    for (var e = 0u; e < 4u / STEP && row + e < p.a_count; e++) {
      ranges[batch * p.a_count + row + e] = vec4(scale[e], doubt[e], found[e], 0.0);
    }
  }
#end
}

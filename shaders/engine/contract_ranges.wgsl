// For each row of a factor: the power of two that brings its largest finite element to just under
// 2^15, and the size below which a scaled sum may be spoilt by the elements that float16 then drops.
// Where there are such elements, the low 30 bits of a third number give the place of the largest.
//
// A workgroup is `teams` by `lanes` threads. A team has one row, or four that lie side by side.

#include engine/contract_sides
alias Item = ${"vec4<f32>" if run == 4 else "f32"};
alias Bits = ${"vec4<u32>" if run == 4 else "u32"};
const AT_ONCE = 8u;
var<workgroup> partial: array<Item, ${teams * lanes}>;

// Magnitudes, with zero for what is not finite.
fn item(at: a_Place) -> Item {
  let bits = bitcast<Bits>(a_${"four" if run == 4 else "element"}(at)) & Bits(0x7fffffffu);
  return bitcast<Item>(select(bits, Bits(), bits >= Bits(0x7f800000u)));
}

#for name, combine in [("largest", "max(%s, %s)"), ("total", "(%s + %s)")]
fn team_${name}(own: Item, thread: u32) -> Item {
#if run == 4 and along_k
  var all = Item(${combine % (combine % ("own.x", "own.y"), combine % ("own.z", "own.w"))});
#else
  var all = own;
#end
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

@compute @workgroup_size(${teams * lanes})
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
  const ABREAST = ${1 if along_k else run}u;
  const STEP = ${run if along_k else 1}u;
  let member = ${"thread %% %du" % lanes if along_k else "thread / %du" % teams};
  let team = ${"thread / %du" % lanes if along_k else "thread %% %du" % teams};
  let first = ((p.first_group + group.x) * ${teams}u + team) * ABREAST;
  let length = select(0u, p.length, first < p.size);
  const STRIDE = ${lanes}u * STEP;
  let at = a_start(first / p.a_count) + a_outer(first % p.a_count);
  var largest = Item();
  var least = Item(3.4e38);
// Past the end the last item is loaded again, since loads under branches would wait for each other.
  for (var k = member * STEP; k < length; k += AT_ONCE * STRIDE) {
#for n in range(8)
    let x${n} = item(at + a_inner(min(k + ${n}u * STRIDE, length - STEP)));
#end
#for n in range(8)
    largest = max(largest, x${n});
    least = select(least, min(least, x${n}), x${n} > Item());
#end
  }
  let peak = team_largest(largest, thread);
  let exponent = max(bitcast<Bits>(peak) >> Bits(23u), Bits(15u));
  let scale = bitcast<Item>((Bits(268u) - exponent) << Bits(23u));

// A dropped part is at most 2^-24, and meets a factor below 2^15. It may be 2^-8 of the sum.
  const EXACT = Item(${exact_from});
  var doubt = Item();
// The bits of an ordinary float, whose order is that of the places.
  var place = Bits(0x40000000u);
  if (any(team_largest(select(Item(), Item(1.0), least * scale < EXACT), thread) > Item())) {
    for (var k = member * STEP; k < length; k += AT_ONCE * STRIDE) {
#for n in range(8)
      let k${n} = k + ${n}u * STRIDE;
      let x${n} = select(Item(), item(at + a_inner(k${n})), k${n} < length);
#end
#for n in range(8)
      doubt += select(Item(), clamp(x${n} * scale * 8388608.0, Item(1e-30), Item(0.5)), (x${n} > Item()) & (x${n} * scale < EXACT));
      place = select(place, Bits(0x40000000u + k${n})${" + vec4(0u, 1u, 2u, 3u)" if run == 4 and along_k else ""}, (x${n} == peak) & (x${n} > Item()));
#end
    }
  }
  doubt = team_total(doubt, thread);
  let found = team_largest(bitcast<Item>(place), thread);
  if (member == 0u && first < p.size) {
#if run == 4
    for (var e = 0u; e < ABREAST; e++) { out[first + e] = vec4(scale[e], doubt[e], found[e], 0.0); }
#else
    out[first] = vec4(scale, doubt, found, 0.0);
#end
  }
}

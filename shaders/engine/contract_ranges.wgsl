// For each row of a factor: the power of two that brings its largest finite element to just under
// 2^15, and the size below which a scaled sum may be spoilt by the elements that float16 then drops.
//
// A workgroup is `teams` by `lanes` threads. A team has one row, or four that lie side by side.

#include engine/contract_sides
alias Item = ${"vec4<f32>" if run == 4 else "f32"};
alias Bits = ${"vec4<u32>" if run == 4 else "u32"};
var<workgroup> partial: array<Item, ${teams * lanes}>;

// Magnitudes, with zero for what is not finite.
fn item(at: a_Place) -> Item {
  let bits = bitcast<Bits>(a_${"four" if run == 4 else "element"}(at)) & Bits(0x7fffffffu);
  return bitcast<Item>(select(bits, Bits(), bits >= Bits(0x7f800000u)));
}

#for name, combine in [("largest", "max(%s, %s)"), ("total", "(%s + %s)")]
fn team_${name}(own: Item, slot: u32, member: u32) -> Item {
#if run == 4 and along_k
  var all = Item(${combine % (combine % ("own.x", "own.y"), combine % ("own.z", "own.w"))});
#else
  var all = own;
#end
  workgroupBarrier();
  partial[slot] = all;
  for (var reach = ${lanes // 2}u; reach > 0u; reach >>= 1u) {
    workgroupBarrier();
    if (member < reach) {
      all = ${combine % ("all", "partial[slot + reach]")};
      partial[slot] = all;
    }
  }
  workgroupBarrier();
  return partial[slot - member];
}
#end

@compute @workgroup_size(${teams * lanes})
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
  const ABREAST = ${1 if along_k else run}u;
  const STEP = ${run if along_k else 1}u;
  let member = ${"thread %% %du" % lanes if along_k else "thread / %du" % teams};
  let team = ${"thread / %du" % lanes if along_k else "thread %% %du" % teams};
  let slot = team * ${lanes}u + member;
  let first = ((p.first_group + group.x) * ${teams}u + team) * ABREAST;
  let length = select(0u, p.length, first < p.size);
  let at = a_start(first / p.a_count) + a_outer(first % p.a_count);
  var largest = Item();
  var least = Item(3.4e38);
  for (var k = member * STEP; k < length; k += ${lanes}u * STEP) {
    let x = item(at + a_inner(k));
    largest = max(largest, x);
    least = select(least, min(least, x), x > Item());
  }
  let exponent = max(bitcast<Bits>(team_largest(largest, slot, member)) >> Bits(23u), Bits(15u));
  let scale = bitcast<Item>((Bits(268u) - exponent) << Bits(23u));

// A dropped part is at most 2^-24, and meets a factor below 2^15. It may be 2^-8 of the sum.
  const EXACT = Item(${exact_from});
  var doubt = Item();
  if (any(least * scale < EXACT)) {
    for (var k = member * STEP; k < length; k += ${lanes}u * STEP) {
      let x = item(at + a_inner(k));
      let dropped = clamp(x * scale * 8388608.0, Item(1e-30), Item(0.5));
      doubt += select(Item(), dropped, (x > Item()) & (x * scale < EXACT));
    }
  }
  doubt = team_total(doubt, slot, member);
  if (member == 0u && first < p.size) {
#if run == 4
    for (var e = 0u; e < ABREAST; e++) { out[first + e] = vec2(scale[e], doubt[e]); }
#else
    out[first] = vec2(scale, doubt);
#end
  }
}

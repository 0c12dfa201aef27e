// out[batch, row, column] = sum over k of a[batch, row, k] * b[batch, k, column].
//
// Each index reaches memory through an index function, so this is matmul and convolution alike.
//
// A workgroup keeps a slice of each side in workgroup memory, as vec4s of rows or columns, and
// fetches the next slice while it multiplies this one. A thread's results stay in registers.
// The slices are nested arrays, so that the browser's bounds checks fall on constant indices.

#for side in sides
var<workgroup> ${side.name}_slice: array<array<array<vec4<f32>, ${side.pitch}>, ${depth}>, ${stages}>;
#end
#include engine/contract_sides

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
#include engine/contract_tile
// Each 32 threads cover 4 by 8 places. Neighbours share their columns, and the next but one its
// rows: NVIDIA's workgroup memory then serves twice as many in one cycle.
  let a_place = thread / ${4 * sides[1].threads}u * 4u + thread / 16u % 2u * 2u + thread % 2u;
  let b_place = thread / 32u % ${sides[1].threads // 8}u * 8u + thread / 2u % 8u;

#for side in sides
#for s in [side.name]
  let ${s}_base = ${s}_start(batch);
#for n in range(side.fetches)
#if side.load == "block"
  let ${s}_task${n} = (thread + ${threads // 2 * (s == "b")}u) % ${threads}u + ${n * threads}u;
  let ${s}_k${n} = ${s}_task${n} % ${depth // 4}u * 4u;
  let ${s}_quad${n} = ${s}_task${n} / ${depth // 4}u;
#elif side.along_k
  let ${s}_k${n} = thread % ${depth}u;
  let ${s}_quad${n} = thread / ${depth}u + ${n * threads // depth}u;
#else
  let ${s}_k${n} = thread / ${side.tile // 4}u + ${n * threads // (side.tile // 4)}u;
  let ${s}_quad${n} = thread % ${side.tile // 4}u;
#end
// Rows past the edge repeat the last one, and their results are dropped.
#if side.load == "vector"
  let ${s}_at${n} = ${s}_base + ${s}_outer(min(${s}_first + 4u * ${s}_quad${n}, p.${s}_count - 4u));
#else
#for e in range(4)
  let ${s}_at${n}_${e} = ${s}_base + ${s}_outer(min(${s}_first + 4u * ${s}_quad${n} + ${e}u, p.${s}_count - 1u));
#end
#end
  var ${s}_next${n}: ${"mat4x4<f32>" if side.load == "block" else "vec4<f32>"};
#end
#end
#end
#for row in range(sides[0].each)
#for quad in range(sides[1].each // 4)
  var sum${row}_${quad} = vec4(0.0);
#end
#end

  var k = k_first;
  var stage = 0u;
#include engine/contract_fetch
  while (k < k_end) {
#for side in sides
#for n in range(side.fetches)
#for s in [side.name]
#if side.load == "block"
    if (${s}_quad${n} < ${side.tile // 4}u) {
      let by_k = transpose(${s}_next${n});
#for e in range(4)
      ${s}_slice[stage][${s}_k${n} + ${e}u][${s}_quad${n}] = by_k[${e}];
#end
    }
#else
    ${s}_slice[stage][${s}_k${n}][${s}_quad${n}] = ${s}_next${n};
#end
#end
#end
#end
    workgroupBarrier();
    k += ${depth}u;
#include engine/contract_fetch
#if unroll == depth
    {
      const step = 0u;
#else
    for (var step = 0u; step < ${depth}u; step += ${unroll}u) {
#end
#for step in range(unroll)
#for side in sides
#for quad in range(side.each // 4)
      let ${side.name}${step}_${quad} = ${side.name}_slice[stage][step + ${step}u][${side.name}_place + ${quad * side.threads}u];
#end
#end
#for row in range(sides[0].each)
#for quad in range(sides[1].each // 4)
      sum${row}_${quad} = fma(vec4(a${step}_${row // 4}[${row % 4}]), b${step}_${quad}, sum${row}_${quad});
#end
#end
#end
    }
#if stages == 2
    stage ^= 1u;
#else
    workgroupBarrier();
#end
  }

  let out_base = split * p.size + out_batch(batch);
#for quad in range(sides[1].each // 4)
  let column${quad} = b_first + 4u * (b_place + ${quad * sides[1].threads}u);
#end
#for row in range(sides[0].each)
  let row${row} = a_first + 4u * (a_place + ${row // 4 * sides[0].threads}u) + ${row % 4}u;
#for quad in range(sides[1].each // 4)
  put(out_base, row${row}, column${quad}, sum${row}_${quad});
#end
#end
}

#include engine/contract_put

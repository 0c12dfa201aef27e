// The product of contract.wgsl on subgroup matrices, with float32 sums.
//
// The slices are kept as cells of 16 bytes, which hold `per` components. A side's lines of cells
// run the way that its memory does, along k or across it, and the matrix load turns them as needed.
// The subgroups form a grid over the tile, and each keeps its fragments of the result.
//
// With `scaled`, the components are float16 but the factors have float32's range. Each row of a and
// each column of b is then brought into float16's by a power of two, from contract_ranges.wgsl.
enable f16;
enable subgroups;
enable chromium_experimental_subgroup_matrix;
diagnostic(off, chromium.subgroup_matrix_uniformity);

alias Left = subgroup_matrix_left<${component}, ${edge}, ${edge}>;
alias Right = subgroup_matrix_right<${component}, ${edge}, ${edge}>;
alias Sums = subgroup_matrix_result<f32, ${edge}, ${edge}>;
// One array holds both slices, and then the sums, since its size limits how many workgroups run.
const a_slice = 0u;
const b_slice = ${sides[0].lines * sides[0].pitch}u;
const QUADS = ${sides[1].fragments * edge // 4}u;
const SUMS_PITCH = QUADS + 1u;
var<workgroup> cells: array<vec4<u32>, max(b_slice + ${sides[1].lines * sides[1].pitch}u, ${threads // team * edge}u * SUMS_PITCH)>;
#include engine/contract_sides

#for side in sides
#for s, source in [(side.name, side.source)]
// A run's bits as they are stored, or zeros. The load is made in any case, and kept in bounds by
// the browser, since loads under branches would wait for each other.
fn ${s}_run(at: ${s}_Place, is_there: bool) -> ${source.bits} {
  let place = ${"at.x" if side.bounds else "at"};
#if source.half and source.run == 1
  let bits = (${s}[place / 2u] >> (place % 2u * 16u)) & 0xffffu;
#else
  let bits = bitcast<${source.bits}>(${s}[place / ${source.run}u]);
#end
  return select(${source.bits}(), bits, is_there${" & %s_is_inside(at)" % s if side.bounds else ""});
}
#end
#end

#if scaled
fn narrowed(low: vec4<f32>, high: vec4<f32>) -> vec4<u32> {
  return vec4(pack2x16float(low.xy), pack2x16float(low.zw), pack2x16float(high.xy), pack2x16float(high.zw));
}

#for s in "ab"
fn ${s}_range(batch: u32, index: u32) -> vec2<f32> {
  return ${s}_ranges[batch * p.${s}_count + min(index, p.${s}_count - 1u)];
}

fn ${s}_scales(batch: u32, first: u32) -> vec4<f32> {
  return vec4(${", ".join("%s_range(batch, first + %du).x" % (s, e) for e in range(4))});
}
#end

// Where what float16 dropped could show in a sum, it is added up again from the factors themselves.
fn unscaled(sum: f32, batch: u32, row: u32, column: u32, k_first: u32, k_end: u32) -> f32 {
  let of_a = a_range(batch, row);
  let of_b = b_range(batch, column);
  let doubt = of_a.y + of_b.y;
  if (doubt == 0.0 || (f32_isfinite(sum) && abs(sum) >= doubt) || row >= p.a_count || column >= p.b_count) {
    let shift = 254 - i32(bitcast<u32>(of_a.x) >> 23u) - i32(bitcast<u32>(of_b.x) >> 23u);
    let first = shift / 2;
    return sum * bitcast<f32>((first + 127) << 23u) * bitcast<f32>((shift - first + 127) << 23u);
  }
  let a_at = a_start(batch) + a_outer(row);
  let b_at = b_start(batch) + b_outer(column);
  var exact = 0.0;
  for (var k = k_first; k < k_end; k++) {
    exact = fma(a_element(a_at + a_inner(k)), b_element(b_at + b_inner(k)), exact);
  }
  return exact;
}
#end

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
#include engine/contract_tile
  let subgroup = thread / ${team}u;
  let a_place = subgroup / ${across}u * ${sides[0].fragments * edge}u;
  let b_place = subgroup % ${across}u * ${sides[1].fragments * edge}u;

#for side in sides
#for s, run in [(side.name, side.source.run)]
  let ${s}_cell = thread % ${side.cells}u;
  let ${s}_line = thread / ${side.cells}u;
// Rows past the edge repeat the last one, and their results are dropped.
#if side.along_k
#for n in range(side.fetches)
  let ${s}_index${n} = min(${s}_first + ${s}_line + ${n * threads // side.cells}u, p.${s}_count - 1u);
  let ${s}_at${n} = ${s}_start(batch) + ${s}_outer(${s}_index${n});
#if scaled
  let ${s}_scale${n} = ${s}_range(batch, ${s}_index${n}).x;
#end
#end
#else
#for e in range(per // run)
  let ${s}_at${e} = ${s}_start(batch) + ${s}_outer(min(${s}_first + ${s}_cell * ${per}u + ${e * run}u, p.${s}_count - ${run}u));
#end
#if scaled
  let ${s}_low = ${s}_scales(batch, ${s}_first + ${s}_cell * 8u);
  let ${s}_high = ${s}_scales(batch, ${s}_first + ${s}_cell * 8u + 4u);
#end
#end
#for n in range(side.fetches)
  var ${s}_next${n} = vec4(0u);
#end
#end
#end
#for row in range(sides[0].fragments)
#for column in range(sides[1].fragments)
  var sum${row}_${column} = Sums();
#end
#end

  var k = k_first;
#include engine/contract_matrices_fetch
  while (k < k_end) {
#for side in sides
#for s in [side.name]
#for n in range(side.fetches)
#for place in ["(%s_line + %du) * %du + %s_cell" % (s, n * threads // side.cells, side.pitch, s)]
#if scaled and side.source.half
    cells[${s}_slice + ${place}] = narrowed(bf16_decode_quad(${s}_next${n}.xy) * ${side.scale(n, "low")}, bf16_decode_quad(${s}_next${n}.zw) * ${side.scale(n, "high")});
#else
    cells[${s}_slice + ${place}] = ${s}_next${n};
#end
#end
#end
#end
#end
    workgroupBarrier();
    k += ${depth}u;
#include engine/contract_matrices_fetch
#for step in range(0, depth, edge)
    {
#for side, kind, majors in [(sides[1], "Right", ("row_major", "col_major")), (sides[0], "Left", ("col_major", "row_major"))]
#for s in [side.name]
#for n in range(side.fragments)
#if side.along_k
      let ${s}${n} = subgroupMatrixLoad<${kind}, ${majors[1]}>(&cells, ${s}_slice + (${s}_place + ${n * edge}u) * ${side.pitch}u + ${step // per}u, ${side.pitch}u);
#else
      let ${s}${n} = subgroupMatrixLoad<${kind}, ${majors[0]}>(&cells, ${s}_slice + ${step * side.pitch}u + (${s}_place + ${n * edge}u) / ${per}u, ${side.pitch}u);
#end
#if kind == "Left"
#for column in range(sides[1].fragments)
      sum${n}_${column} = subgroupMatrixMultiplyAccumulate(a${n}, b${column}, sum${n}_${column});
#end
#end
#end
#end
#end
    }
#end
    workgroupBarrier();
  }

// A fragment's elements are hidden from the threads, so they pass through workgroup memory.
  let own = subgroup * ${edge}u * SUMS_PITCH;
#for row in range(sides[0].fragments)
#for column in range(sides[1].fragments)
  subgroupMatrixStore<row_major>(&cells, own + ${column * edge // 4}u, sum${row}_${column}, SUMS_PITCH);
#end
  workgroupBarrier();
  put_sums(own, thread % ${team}u, batch, split, a_first + a_place + ${row * edge}u, b_first + b_place, k_end);
  workgroupBarrier();
#end
}

fn put_sums(own: u32, member: u32, batch: u32, split: u32, top: u32, left: u32, k_end: u32) {
  let base = split * p.size + out_batch(batch);
  for (var task = member; task < ${edge}u * QUADS; task += ${team}u) {
    let row = top + task / QUADS;
    let column = left + task % QUADS * 4u;
    var sums = bitcast<vec4<f32>>(cells[own + task / QUADS * SUMS_PITCH + task % QUADS]);
#if scaled
    for (var e = 0u; e < 4u; e++) {
      sums[e] = unscaled(sums[e], batch, row, column + e, split * p.chunk, k_end);
    }
#end
    put(base, row, column, sums);
  }
}

#include engine/contract_put

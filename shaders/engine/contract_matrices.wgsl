// The product of contract.wgsl on subgroup matrices, with float32 sums.
//
// The slices are kept as cells of 16 bytes, which hold `per` components. A side's lines of cells
// run the way that its memory does, along k or across it, and the matrix load turns them as needed.
// The subgroups form a grid over the tile, and each keeps its fragments of the result.
//
// With `scaled`, the components are float16 but the factors have float32's range. Each row of a and
// each column of b is then brought into float16's by a power of two, from contract_prepare.wgsl,
// which may also have copied a side into finished cells.
#include engine/matrices
// The boards hold the slices, a part on each, and then the sums.
var<workgroup> boards: array<array<vec4<u32>, ${board_cells}>, ${boards}>;
const QUADS = ${sides[1].fragments * edge // 4}u;
const SUMS_PITCH = QUADS + 1u;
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
#for s in "ab"
fn ${s}_range(batch: u32, index: u32) -> vec4<f32> {
  return ${s}_ranges[batch * p.${s}_count + min(index, p.${s}_count - 1u)];
}

fn ${s}_ranges_from(batch: u32, first: u32) -> mat4x4<f32> {
  return transpose(mat4x4(${", ".join("%s_range(batch, first + %du)" % (s, e) for e in range(4))}));
}
#end

fn unscaled(sums: vec4<f32>, a_scale: f32, b_scales: vec4<f32>) -> vec4<f32> {
  let both = (bitcast<u32>(a_scale) >> 23u) + (bitcast<vec4<u32>>(b_scales) >> vec4(23u));
  let first = both >> vec4(1u);
  return sums * bitcast<vec4<f32>>((254u - first) << vec4(23u)) * bitcast<vec4<f32>>((254u + first - both) << vec4(23u));
}

// For a sum so small that what float16 dropped could show. If it is small only because large terms
// cancel, their own rounding hides that. Otherwise it is added up again from the factors themselves.
fn checked(sum: f32, batch: u32, row: u32, column: u32, k_first: u32, k_end: u32) -> f32 {
  let of_a = a_range(batch, row);
  let of_b = b_range(batch, column);
  let a_at = a_start(batch) + a_outer(row);
  let b_at = b_start(batch) + b_outer(column);
  let peak = bitcast<u32>(select(of_b.z, of_a.z, of_a.y > of_b.y)) & 0x3fffffffu;
  let term = (a_element(a_at + a_inner(peak)) * of_a.x) * (b_element(b_at + b_inner(peak)) * of_b.x);
  if (f32_isfinite(sum) && abs(term) >= 16.0 * (of_a.y + of_b.y)) { return sum; }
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
  const a_boards = 0u;
  const b_boards = ${down}u;
  let a_part = subgroup / ${across}u;
  let b_part = subgroup % ${across}u;

#for side in sides
#for s, run in [(side.name, side.source.run)]
  let ${s}_cell = thread % ${side.cells}u;
#if side.along_k and side.cells == 4
// Eight neighbouring threads take lines that are four apart, and so use all of the memory banks.
  let ${s}_line = thread / 32u * 8u + thread / 4u % 2u * 4u + thread / 8u % 4u;
#else
  let ${s}_line = thread / ${side.cells}u;
#end
// Rows past the edge repeat the last one, and their results are dropped.
#if side.packed and side.along_k
#for n in range(side.fetches)
  let ${s}_at${n} = (batch * p.${s}_count + min(${s}_first + ${s}_line + ${n * threads // side.cells}u, p.${s}_count - 1u)) * ((p.length + 7u) / 8u) + ${s}_cell;
#end
#elif side.packed
  let ${s}_pitch = (p.${s}_count + 7u) / 8u;
  let ${s}_at = (batch * p.length + ${s}_line) * ${s}_pitch + ${s}_first / 8u + ${s}_cell;
#elif side.along_k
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
  let ${s}_low = ${s}_ranges_from(batch, ${s}_first + ${s}_cell * 8u)[0];
  let ${s}_high = ${s}_ranges_from(batch, ${s}_first + ${s}_cell * 8u + 4u)[0];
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
#for board, place in [side.place("(%s_line + %du)" % (s, n * threads // side.cells))]
#if scaled and side.source.half and not side.packed
    boards[${s}_boards + ${board}][${place}] = f16_pack_eight(bf16_decode_quad(${s}_next${n}.xy) * ${side.scale(n, "low")}, bf16_decode_quad(${s}_next${n}.zw) * ${side.scale(n, "high")});
#else
    boards[${s}_boards + ${board}][${place}] = ${s}_next${n};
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
      let ${s}${n} = subgroupMatrixLoad<${kind}, ${majors[1]}>(&boards[${s}_boards + ${s}_part], ${n * edge * side.pitch + step // per}u, ${side.pitch}u);
#else
      let ${s}${n} = subgroupMatrixLoad<${kind}, ${majors[0]}>(&boards[${s}_boards + ${s}_part], ${step * side.pitch + n * edge // per}u, ${side.pitch}u);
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
  let top = a_first + a_part * ${sides[0].fragments * edge}u;
  let column = b_first + b_part * 4u * QUADS + thread % QUADS * 4u;
#if scaled
  let of_b = b_ranges_from(batch, column);
  column_scales = of_b[0];
  column_doubts = of_b[1];
#end
#for row in range(sides[0].fragments)
#for column in range(sides[1].fragments)
  subgroupMatrixStore<row_major>(&boards[subgroup], ${column * edge // 4}u, sum${row}_${column}, SUMS_PITCH);
#end
  workgroupBarrier();
  put_sums(thread, batch, split, top + ${row * edge}u, column, k_end);
  workgroupBarrier();
#end
}

#if scaled
var<private> column_scales: vec4<f32>;
var<private> column_doubts: vec4<f32>;
#end

fn put_sums(thread: u32, batch: u32, split: u32, top: u32, column: u32, k_end: u32) {
  let base = split * p.size + out_batch(batch);
  for (var line = thread % ${team}u / QUADS; line < ${edge}u; line += ${team}u / QUADS) {
    let row = top + line;
    var sums = bitcast<vec4<f32>>(boards[thread / ${team}u][line * SUMS_PITCH + thread % QUADS]);
#if scaled
    let of_a = a_range(batch, row);
    let doubts = of_a.y + column_doubts;
    let sizes = bitcast<vec4<u32>>(sums) & vec4(0x7fffffffu);
    let is_doubtful = (doubts > vec4(0.0)) & ((sizes < bitcast<vec4<u32>>(doubts)) | (sizes >= vec4(0x7f800000u)));
    sums = unscaled(sums, of_a.x, column_scales);
    if (any(is_doubtful) && row < p.a_count) {
      for (var e = 0u; e < 4u && column + e < p.b_count; e++) {
        if (is_doubtful[e]) { sums[e] = checked(sums[e], batch, row, column + e, split * p.chunk, k_end); }
      }
    }
#end
    put(base, row, column, sums);
  }
}

#include engine/contract_put

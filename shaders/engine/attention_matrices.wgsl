// Attention or one of its gradients on subgroup matrices, from the cells of attention_pack.wgsl.
//
// A workgroup owns a block of rows and walks over tiles of columns: queries over keys, or, for the
// key's and value's gradients, keys over queries. A fragment's elements are hidden from the threads,
// so products pass through a subgroup's board. There `sharers` threads turn a row of them into
// weights, which then multiply the tile's first or second half.
//
// A row's weights and sums are counted in a `unit` of its own, which keeps the weights in float16's
// range. The sums have to be rescaled only when the weights outgrow it.
#include engine/matrices
#include engine/sources
const ROWS = ${subgroups * lines}u;
const COLUMNS = ${columns}u;
const EACH = ${columns // sharers}u;
const PITCH = ${pitch}u;
const TILE_PITCH = ${span // 4 + 1}u;
const OWN_PITCH = ${(1 if mode == "result" else 2) * span // 8 + 1}u;
var<workgroup> boards: array<array<vec4<u32>, ${lines}u * PITCH>, ${subgroups}>;
var<workgroup> tile: array<vec4<u32>, COLUMNS * TILE_PITCH>;
#for name, element, _ in notes
var<workgroup> column_${name}: array<array<${element}, EACH>, ${sharers}>;
#end
var<workgroup> outgrown_at: u32;
var<private> batch: u32;
#include engine/attention_dice

fn largest(x: vec4<f32>) -> f32 { return max(max(x.x, x.y), max(x.z, x.w)); }

#for name, combine in [("row_largest", "max(own, %s)"), ("row_total", "own + %s")]
fn ${name}(own: f32) -> f32 { return ${combine % "subgroupShuffleXor(own, 1u)" if sharers > 1 else "own"}; }
#end

#if has_mask
fn mask_of(row: u32, column: u32) -> vec4<f32> {
  let at = p.mask_offset + mask_batch(batch) + row * p.mask_down + column * p.mask_across;
#if sources[0].run == 4
  return mask_four(at);
#else
  return vec4(${", ".join("mask_scalar(at + %du * p.mask_across)" % e for e in range(4))});
#end
}
#end

fn put(row: u32, quad: u32, sums: vec4<f32>) {
  if (row >= p.rows) { return; }
  let at = (batch * p.rows + row) * p.width;
#if emit_width == 4
  if (4u * quad < p.width) { emit(at + 4u * quad, sums); }
#else
  for (var e = 4u * quad; e < min(4u * quad + 4u, p.width); e++) { emit(at + e, sums[e % 4u]); }
#end
}

#if scaled
// Where float16 could not hold the rows, attention.wgsl has done the work.
fn copy_exact(top: u32, thread: u32) {
  for (var task = thread; task < ROWS * ${span // 4}u; task += ${threads}u) {
    let row = top + task / ${span // 4}u;
    let at = (batch * p.rows + row) * p.exact_pitch + p.exact_start + task % ${span // 4}u * 4u;
    put(row, task % ${span // 4}u, vec4(exact[at], exact[at + 1u], exact[at + 2u], exact[at + 3u]));
  }
#if mode == "result"
  let place = batch * p.rows + top + thread;
  if (thread < ROWS && top + thread < p.rows) { statistics[place] = exact_statistics[place]; }
#end
}
#end

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
  let subgroup = thread / ${team}u;
  let line = thread % ${team}u / ${sharers}u;
  let part = thread % ${sharers}u;
  let number = p.first_group + group.x;
  batch = number % p.batches;
// With a causal mask the blocks differ in length, and the longest should start first.
#if rows_are_keys
  let top = number / p.batches * ROWS;
  let begin = (max(top + 1u, p.reach) - p.reach) / COLUMNS * COLUMNS;
  let end = p.columns;
#else
  let top = ((p.rows - 1u) / ROWS - number / p.batches) * ROWS;
  let begin = 0u;
  let end = min(p.columns, top + ROWS - 1u + p.reach);
#end
#if scaled
  if (doubts[number % p.batches] != 0) {
    copy_exact(top, thread);
    return;
  }
#end
  let row = top + thread / ${sharers}u;
  let own_start = (batch * p.own_padded + top) * OWN_PITCH;
  let tile_start = batch * p.tile_padded * TILE_PITCH;
  if (thread == 0u) { outgrown_at = 0xffffffffu; }
  var next = begin;
#for n in range(fetches)
  var cell${n} = vec4(0u);
#end
#for name, element, _ in notes
  var next_${name} = ${element}();
#end
#include engine/attention_matrices_fetch

#for dot in range(dots)
#for piece in range(0, span, 32)
#for n in range(4 // sharers)
  {
    let place = thread / 4u + ${n * threads // 4}u;
    boards[place / ${lines}u][place % ${lines}u * PITCH + thread % 4u] = own[own_start + place * OWN_PITCH + ${(dot * span + piece) // 8}u + thread % 4u];
  }
#end
  workgroupBarrier();
#for r in range(lines // edge)
#for k in range(0, 32, edge)
  let own${dot}_${r}_${(piece + k) // edge} = subgroupMatrixLoad<Left, row_major>(&boards[subgroup], ${r * edge * pitch + k // 8}u, PITCH);
#end
#end
  workgroupBarrier();
#end
#end
#if scaled
  let units = bitcast<vec4<f32>>(own[own_start + (thread / ${sharers}u + 1u) * OWN_PITCH - 1u]).xy;
#else
  let units = vec2(1.0);
#end
  let scale = p.scale * units.x;
#if has_dropout and not rows_are_keys
  let dice = dice_of(row);
#end
#if mode == "result"
  var peak = f32_from_bits(0xff7fffffu);
  var totals = vec4(0.0);
#elif mode == "queries"
  let place = batch * p.rows + min(row, p.rows - 1u);
  let peak = statistics[place].x;
  let mean = means[place];
#end
  var unit = 0.0;
  var is_empty = true;
#for r in range(lines // edge)
#for c in range(span // edge)
  var sum${r}_${c} = Sums();
#end
#end

  while (next < end) {
#for n in range(fetches)
    tile[(thread + ${n * threads}u) / ${span // 4}u * TILE_PITCH + (thread + ${n * threads}u) % ${span // 4}u] = cell${n};
#end
#if notes
    if (thread < COLUMNS) {
#for name, _, _ in notes
      column_${name}[thread / EACH][thread % EACH] = next_${name};
#end
    }
#end
    workgroupBarrier();
    let first = next;
    next += COLUMNS;
#include engine/attention_matrices_fetch
#for dot in range(dots)
#for c in range(columns // edge)
    {
#for r in range(lines // edge)
      var product${r} = Sums();
#end
#for k in range(span // edge)
      let other${k} = subgroupMatrixLoad<Right, col_major>(&tile, ${c * edge}u * TILE_PITCH + ${(dot * span + k * edge) // 8}u, TILE_PITCH);
#for r in range(lines // edge)
      product${r} = subgroupMatrixMultiplyAccumulate(own${dot}_${r}_${k}, other${k}, product${r});
#end
#end
#for r in range(lines // edge)
      subgroupMatrixStore<row_major>(&boards[subgroup], ${r * edge * pitch + (dot * columns + c * edge) // 4}u, product${r}, PITCH);
#end
    }
#end
#end
    workgroupBarrier();
#include engine/attention_matrices_weights

#if mode == "result" and not scaled and not has_dropout
    let highest = exp(best_here - peak);
#else
    var most = abs(weights0);
#for n in range(1, columns // sharers // 4)
    most = max(most, abs(weights${n}));
#end
    let highest = row_largest(largest(most));
#end
    var ratio = 1.0;
    if (highest > unit * 32768.0) {
      let grown = max(highest * 0.0625, 1e-37);
      if (!is_empty) { outgrown_at = first; }
      ratio = unit / grown;
      unit = grown;
      is_empty = false;
    }
    let per_unit = 1.0 / max(unit, 1e-37);
#for n in range(columns // sharers // 8)
    let narrowed${n} = f16_pack_eight(weights${2 * n} * per_unit, weights${2 * n + 1} * per_unit);
    boards[subgroup][line * PITCH + part * (EACH / 8u) + ${n}u] = narrowed${n};
#end
    if (workgroupUniformLoad(&outgrown_at) == first) {
#for chunk in chunks
#include engine/attention_matrices_rescale
#for r in range(lines // edge)
#for c in chunk
      sum${r}_${c} = subgroupMatrixLoad<Sums, row_major>(&boards[subgroup], ${r * edge * pitch + (c - chunk[0]) * edge // 4}u, PITCH);
#end
#end
      workgroupBarrier();
#end
#for n in range(columns // sharers // 8)
      boards[subgroup][line * PITCH + part * (EACH / 8u) + ${n}u] = narrowed${n};
#end
      workgroupBarrier();
    }
#for k in range(columns // edge)
    {
#for r in range(lines // edge)
      let narrow${r} = subgroupMatrixLoad<Left, row_major>(&boards[subgroup], ${r * edge * pitch + k * edge // 8}u, PITCH);
#end
#for c in range(span // edge)
      let other${c} = subgroupMatrixLoad<Right, row_major>(&tile, ${k * edge}u * TILE_PITCH + ${((2 - dots) * span + c * edge) // 8}u, TILE_PITCH);
#for r in range(lines // edge)
      sum${r}_${c} = subgroupMatrixMultiplyAccumulate(narrow${r}, other${c}, sum${r}_${c});
#end
#end
    }
#end
    workgroupBarrier();
  }

#if mode == "result"
// A query that sees no key has a total of zero, and gives zeros.
  let total = row_total((totals.x + totals.y) + (totals.z + totals.w));
  let share = select(0.0, f32_div(1.0, total), f32_nonzero(total));
  if (part == 0u && row < p.rows) { statistics[batch * p.rows + row] = vec2(peak, share); }
  let ratio = unit * share;
#elif mode == "queries"
  let ratio = unit * statistics[place].y * p.scale;
#else
  let ratio = unit${" * p.scale" if mode == "keys" else ""};
#end
#for chunk in chunks
#include engine/attention_matrices_rescale
#for quads in [len(chunk) * edge // 4]
  for (var task = thread % ${team}u; task < ${lines * quads}u; task += ${team}u) {
    let found = boards[subgroup][task / ${quads}u * PITCH + task % ${quads}u];
    put(top + subgroup * ${lines}u + task / ${quads}u, ${chunk[0] * edge // 4}u + task % ${quads}u, bitcast<vec4<f32>>(found));
  }
#end
  workgroupBarrier();
#end
}

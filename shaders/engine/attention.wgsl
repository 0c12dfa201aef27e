// Attention and its gradients, with no array of weights: they are made a block at a time.
//
// A workgroup owns a block of rows and walks over blocks of columns. For the result and the query's
// gradient the rows are queries, and for the key's and value's gradients they are keys. A thread has
// four rows, eight apart, and four columns, `lanes` apart. Widths are taken in slices of `lanes`
// quads, and a workgroup sums `held` slices of each output.

#include engine/sources
const LANES = ${lanes}u;
const ROWS = 32u;
const COLUMNS = ${4 * lanes}u;
alias Block = array<vec4<f32>, 4>;
var<workgroup> left: array<array<vec4<f32>, ${lanes + 1}>, ROWS>;
var<workgroup> right: array<array<vec4<f32>, ${lanes + 1}>, COLUMNS>;
var<private> lane: u32;
var<private> team: u32;
var<private> batch: u32;

#for source in sources
#for s, count, width in [(source.name, *dict(extents).get(source.name, ("", "")))]
#if count
// The loads are made in any case, since loads under branches would wait for each other.
fn ${s}_quad(start: u32, row: u32, quad: u32) -> vec4<f32> {
  let at = start + min(row, p.${count} - 1u) * p.${s}_row;
#if source.run == 4
  let found = ${s}_four(at + 4u * quad);
#else
  let found = vec4(${", ".join("%s_scalar(at + (4u * quad + %du) * p.%s_step)" % (s, e, s) for e in range(4))});
#end
  return select(vec4(0.0), found, vec4(row < p.${count}) & (4u * quad + vec4(0u, 1u, 2u, 3u) < vec4(p.${width})));
}

#for memory, extent in [("left", 32), ("right", 4 * lanes)]
fn ${s}_to_${memory}(first: u32, slice: u32) {
  let start = p.${s}_offset + ${s}_batch(batch);
#for n in range(0, extent, 8)
  let quad${n} = ${s}_quad(start, first + team + ${n}u, slice * LANES + lane);
#end
#for n in range(0, extent, 8)
  ${memory}[team + ${n}u][lane] = quad${n};
#end
}
#end
#end
#end
#end

#for rows, columns in dots
fn ${rows}_dot_${columns}(row: u32, column: u32) -> Block {
  var sums = Block();
  let quads = (p.${dict(extents)[rows][1]} + 3u) / 4u;
  for (var slice = 0u; slice * LANES < quads; slice++) {
    workgroupBarrier();
    ${rows}_to_left(row, slice);
    ${columns}_to_right(column, slice);
    workgroupBarrier();
    for (var quad = 0u; quad < min(LANES, quads - slice * LANES); quad++) {
      let others = transpose(mat4x4(${", ".join("right[lane + %du][quad]" % (j * lanes) for j in range(4))}));
#include engine/attention_step
    }
  }
  return sums;
}
#end

fn put_weights(weights: Block) {
  workgroupBarrier();
#for i in range(4)
  left[team + ${8 * i}u][lane] = weights[${i}];
#end
}

// Adds the weights that were put, times a slice of the columns' array.
#for columns in weighed
fn weigh_${columns}(before: Block, column: u32, slice: u32, is_first: bool) -> Block {
  if (!is_first) { workgroupBarrier(); }
  ${columns}_to_right(column, slice);
  workgroupBarrier();
  var sums = before;
  for (var quad = 0u; quad < LANES; quad++) {
    let others = mat4x4(${", ".join("right[quad + %du][lane]" % (j * lanes) for j in range(4))});
#include engine/attention_step
  }
  return sums;
}
#end

fn weight_of(exponent: vec4<f32>) -> vec4<f32> {
  let is_nan = (bitcast<vec4<u32>>(exponent) & vec4(0x7fffffffu)) > vec4(0x7f800000u);
  return select(select(exp(max(exponent, vec4(-87.0))), vec4(0.0), exponent < vec4(-87.0)), exponent, is_nan);
}

// A query sees the keys before its own place plus `reach`, which a causal mask makes 1.
fn scores_of(products: vec4<f32>, queries: vec4<u32>, keys: vec4<u32>) -> vec4<f32> {
  var scores = products * p.scale;
  let is_seen = (keys < min(vec4(p.keys), queries + p.reach)) & (queries < vec4(p.queries));
#if has_mask
  let at = p.mask_offset + mask_batch(batch) + select(vec4(0u), queries * p.mask_row + keys * p.mask_step, is_seen);
  scores += vec4(mask_scalar(at.x), mask_scalar(at.y), mask_scalar(at.z), mask_scalar(at.w));
#end
  return select(vec4(f32_from_bits(0xff800000u)), scores, is_seen);
}

#include engine/attention_dice

#if mode == "result"
// Each row's value from every lane, four rows in a vector.
var<workgroup> by_lane: array<array<vec4<f32>, LANES>, 8>;
#for name, start, combine in [("largest", "own", "max(all, %s)"), ("total", "vec4(0.0)", "all + %s")]
fn row_${name}(own: vec4<f32>) -> vec4<f32> {
  var all = ${start};
  for (var other = 0u; other < LANES; other++) { all = ${combine % "by_lane[team][other]"}; }
  return all;
}
#end
#end

fn put(row: u32, quad: u32, start: u32, width: u32, sums: vec4<f32>) {
  if (row >= p.rows) { return; }
  let at = (batch * p.rows + row) * p.pitch + start;
#if emit_width == 4
  if (4u * quad < width) { emit(at + 4u * quad, sums); }
#else
  for (var e = 4u * quad; e < min(4u * quad + 4u, width); e++) { emit(at + e, sums[e % 4u]); }
#end
}

@compute @workgroup_size(${8 * lanes})
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
  lane = thread % LANES;
  team = thread / LANES;
  let number = p.first_group + group.x;
  batch = number % p.batches;
#if has_doubts
  if (doubts[number % p.batches] == 0) { return; }
#end
  let first_slice = number / p.batches % p.parts * ${held}u;
  let block = number / (p.batches * p.parts);
// With a causal mask the blocks differ in length, and the longest should start first.
#if mode == "keys"
  let top = block * ROWS;
  let begin = (max(top + 1u, p.reach) - p.reach) / COLUMNS * COLUMNS;
  let end = p.queries;
#else
  let top = ((p.rows - 1u) / ROWS - block) * ROWS;
  let begin = 0u;
  let end = min(p.keys, top + ROWS - 1u + p.reach);
#end
#for i in range(4)
  let row${i} = top + team + ${8 * i}u;
#if has_dropout and mode != "keys"
  let dice${i} = dice_of(row${i});
#end
#if mode == "queries"
  let place${i} = batch * p.queries + min(row${i}, p.queries - 1u);
  let known${i} = vec3(statistics[place${i}], means[place${i}]);
#end
#end
#for name in weighed
#for n in range(held)
  var ${name}_sums${n} = Block();
#end
#end
#if mode == "result"
  var peaks = vec4(f32_from_bits(0xff7fffffu));
  var totals = vec4(0.0);
#end

  for (var first = begin; first < end; first += COLUMNS) {
    let columns = first + lane + vec4(0u, LANES, 2u * LANES, 3u * LANES);
#if mode == "keys"
    var weights = key_dot_query(top, first);
    var changes = value_dot_grad(top, first);
    let places = batch * p.queries + min(columns, vec4(p.queries - 1u));
    let known = transpose(mat4x3(${", ".join("vec3(statistics[places[%d]], means[places[%d]])" % (j, j) for j in range(4))}));
#if has_dropout
#for j in range(4)
    let dice${j} = dice_of(columns[${j}]);
#end
#end
#for i in range(4)
    {
      let weight = weight_of(scores_of(weights[${i}], columns, vec4(row${i})) - known[0]) * known[1];
#if has_dropout
      let factor = kept(vec4(dice0.x, dice1.x, dice2.x, dice3.x), vec4(dice0.y, dice1.y, dice2.y, dice3.y), vec4(row${i}));
#else
      let factor = 1.0;
#end
      weights[${i}] = weight * factor;
      changes[${i}] = weight * (changes[${i}] * factor - known[2]) * p.scale;
    }
#end
#else
    var weights = query_dot_key(top, first);
#for i in range(4)
    weights[${i}] = scores_of(weights[${i}], vec4(row${i}), columns);
#end
#if mode == "queries"
    var changes = grad_dot_value(top, first);
#for i in range(4)
#if has_dropout
    changes[${i}] *= kept(vec4(dice${i}.x), vec4(dice${i}.y), columns);
#end
    changes[${i}] = weight_of(weights[${i}] - known${i}.x) * known${i}.y * (changes[${i}] - known${i}.z) * p.scale;
#end
#else
// A NaN that `max` skips here still reaches the total.
    let own = transpose(mat4x4(${", ".join("weights[%d]" % e for e in range(4))}));
    by_lane[team][lane] = max(max(own[0], own[1]), max(own[2], own[3]));
    workgroupBarrier();
    let higher = row_largest(peaks);
    let fade = weight_of(peaks - higher);
    peaks = higher;
    totals *= fade;
#for i in range(4)
    weights[${i}] = weight_of(weights[${i}] - higher[${i}]);
    totals[${i}] += (weights[${i}].x + weights[${i}].y) + (weights[${i}].z + weights[${i}].w);
#if has_dropout
    weights[${i}] *= kept(vec4(dice${i}.x), vec4(dice${i}.y), columns);
#end
#for n in range(held)
    value_sums${n}[${i}] *= fade[${i}];
#end
#end
#end
#end
#for name in weighed
    put_weights(${"weights" if name in ("value", "grad") else "changes"});
#for n in range(held)
    ${name}_sums${n} = weigh_${name}(${name}_sums${n}, first, first_slice + ${n}u, ${"false" if n else "true"});
#end
#end
  }

#if mode == "result"
  by_lane[team][lane] = totals;
  workgroupBarrier();
  totals = row_total(totals);
#for i in range(4)
// A query that sees no key has a total of zero, and gives zeros.
  let share${i} = select(0.0, f32_div(1.0, totals[${i}]), f32_nonzero(totals[${i}]));
  if (lane == 0u && first_slice == 0u && row${i} < p.rows) {
    statistics[batch * p.rows + row${i}] = vec2(peaks[${i}], share${i});
  }
#for n in range(held)
  value_sums${n}[${i}] *= share${i};
#end
#end
#end
#for name in weighed
#for n in range(held)
#for i in range(4)
  put(row${i}, (first_slice + ${n}u) * LANES + lane, ${"p.depth" if name == "grad" else "0u"}, p.${dict(extents)[name][1]}, ${name}_sums${n}[${i}]);
#end
#end
#end
}

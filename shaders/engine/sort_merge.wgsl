// Merges pairs of long sorted runs in each row. A workgroup makes one tile of the result: it finds
// which keys of each run belong there, and its threads then do the same among those, in its memory.

const TILE = ${threads * share}u;

var<workgroup> cuts: array<u32, 2>;
var<workgroup> held: array<${register}, TILE>;
var<workgroup> origins: array<u32, TILE>;

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
  let tile = p.first_group + group.x;
  let row = tile / p.tiles * p.length;
  let begin = tile % p.tiles * TILE;
  let first = begin - begin % (2u * p.run);
  let middle = min(first + p.run, p.length);
  let end = min(middle + p.run, p.length);
  let count = min(TILE, end - begin);
  if (thread < 2u) {
    cuts[thread] = cut_of_runs(row + first, row + middle, row + end, begin - first + thread * count);
  }
  workgroupBarrier();

  let lefts = cuts[1] - cuts[0];
  let left_shift = row + first + cuts[0];
  let right_shift = row + middle + begin - first - cuts[1];
  for (var n = thread; n < count; n += ${threads}u) {
    held[n] = keys[n + select(right_shift, left_shift, n < lefts)];
  }
  workgroupBarrier();

  let start = min(thread * ${share}u, count);
  var left = cut_of_tile(0u, lefts, count, start);
  var right = lefts + start - left;
  for (var n = start; n < min(start + ${share}u, count); n++) {
    let takes_left = right == count || (left < lefts && precedes(held[left], held[right], true));
    origins[n] = select(right, left, takes_left);
    left += u32(takes_left);
    right += u32(!takes_left);
  }
  workgroupBarrier();

  for (var n = thread; n < count; n += ${threads}u) {
    let origin = origins[n];
    sorted_keys[row + begin + n] = held[origin];
    sorted_indices[row + begin + n] = indices[origin + select(right_shift, left_shift, origin < lefts)];
  }
}

#for name, source in (("cut_of_runs", "keys"), ("cut_of_tile", "held"))
// How many of the merge's first `wanted` keys come from the run before `middle`.
fn ${name}(first: u32, middle: u32, end: u32, wanted: u32) -> u32 {
  var low = wanted - min(wanted, end - middle);
  var high = min(wanted, middle - first);
  while (low < high) {
    let tried = (low + high) / 2u;
    let is_taken = precedes(${source}[first + tried], ${source}[middle + wanted - 1u - tried], true);
    if (is_taken) { low = tried + 1u; } else { high = tried; }
  }
  return low;
}

#end
#include engine/sort_order

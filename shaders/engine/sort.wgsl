// One pass of a stable merge sort of each row. Every element counts those that must precede it, and
// goes straight to its place. The first pass counts within a short run; later ones merge four
// sorted runs by binary search. Long runs go to sort_merge.wgsl.

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
  let task = (p.first_group + group.x) * ${threads}u + thread;
  if (task >= p.size) { return; }
  let own = task % p.length;
  let row = task - own;
  let source = p.keys_offset + row;
  let key = keys[source + own];
#if first_pass
  let start = own - own % p.run;
  var place = start;
  for (var n = start; n < min(start + p.run, p.length); n++) {
    place += u32(precedes(keys[source + n], key, n < own));
  }
  sorted_indices[row + place] = own;
#else
  let own_run = own / p.run;
  let first_run = own_run & ~3u;
  var place = first_run * p.run + own % p.run;
  for (var run = first_run; run < min(first_run + 4u, p.runs); run++) {
    var low = run * p.run;
    var high = select(min(low + p.run, p.length), low, run == own_run);
    while (low < high) {
      let middle = (low + high) / 2u;
      if (precedes(keys[source + middle], key, run < own_run)) { low = middle + 1u; } else { high = middle; }
    }
    place += low - run * p.run;
  }
  sorted_indices[row + place] = indices[task];
#end
  sorted_keys[row + place] = key;
}

#include engine/sort_order

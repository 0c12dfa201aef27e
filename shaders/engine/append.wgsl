// Joins two arrays: each run of `p.old_run` items of `old` is followed by `p.new_run` of `added`.

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
  let item = (p.first_group + group.x) * ${threads}u + thread;
  let whole_run = p.old_run + p.new_run;
  let run = item / whole_run;
  let place = item - run * whole_run;
  if (run >= p.runs) { return; }
  if (place < p.old_run) {
    out[item] = old[p.old_offset / ${width}u + run * p.old_run + place];
  } else {
    let index = (run * p.new_run + place - p.old_run) * ${width}u;
    out[item] = added[(p.added_offset + added_index(index)) / ${width}u];
  }
}

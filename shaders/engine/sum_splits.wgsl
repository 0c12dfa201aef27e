// Adds up the partial results of a product whose summed index was split among workgroups.

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
  let item = (p.first_group + group.x) * ${threads}u + thread;
  if (item >= p.items) { return; }
  var total = partial[item];
  for (var split = 1u; split < p.splits; split++) { total += partial[split * p.items + item]; }
  emit(item * ${width}u, total);
}

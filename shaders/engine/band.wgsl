// Sums of neighbours along the middle dimension of [outer, length, inner]. `table` has a row of
// first positions, a row of counts, and then a row of weights for each term, if there are weights.

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
  let task = (p.first_group + group.x) * ${threads}u + thread;
  if (task >= p.tasks) { return; }
  let line = task / p.inner;
  let outer = line / p.outputs;
  let output = line - outer * p.outputs;
  let base = p.x_offset / ${width}u + outer * p.length * p.inner + task - line * p.inner;
  let first = table[output];
  let count = table[p.outputs + output];
  var total = ${"vec4(0.0)" if width == 4 else "0.0"};
  for (var n = 0; n < count; n++) {
    let item = x[base + u32(clamp(first + n, 0, i32(p.length) - 1)) * p.inner];
#if weighted
    total += item * bitcast<f32>(table[u32(n + 2) * p.outputs + output]);
#else
    total += item;
#end
  }
  emit(task * ${width}u, total);
}

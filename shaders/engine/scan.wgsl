// A running total along the middle dimension of [outer, length, inner]. A thread walks one chunk.
// With `totals` it writes only the chunk's total; with `carried` it starts from the scanned totals.

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
  let task = (p.first_group + group.x) * ${threads}u + thread;
  if (task >= p.tasks) { return; }
  let inner = task % p.inner;
  let chunk = (task / p.inner) % p.chunks;
  let base = task / (p.inner * p.chunks) * p.length * p.inner + inner;
  var total: ${register} = ${identity};
#if carried
  if (chunk > 0u) { total = carries[task - p.inner]; }
#end
  for (var n = chunk * p.chunk; n < min((chunk + 1u) * p.chunk, p.length); n++) {
    let item = x[p.x_offset + base + n * p.inner];
    total = ${combine.format("total", "item")};
#if not totals
    out[base + n * p.inner] = total;
#end
  }
#if totals
  out[task] = total;
#end
}

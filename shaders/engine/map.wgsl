// Fused elementwise operations. A thread takes `p.blocks` blocks of four indices.

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
  let start = (p.first_group + group.x) * p.blocks * ${4 * threads}u + 4u * thread;
  let end = min(start + p.blocks * ${4 * threads}u, p.size);
  for (var first = start; first < end; first += ${4 * threads}u) {
${body}
  }
}

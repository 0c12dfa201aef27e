// Plays each matrix's row swaps, counted from 1, on the row numbers. A thread takes a matrix.

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
  let matrix = (p.first_group + group.x) * ${threads}u + thread;
  if (matrix >= p.matrices) { return; }
  let base = matrix * p.rows;
  for (var k = 0u; k < p.rows; k++) { order[base + k] = k; }
  for (var k = 0u; k < p.count; k++) {
    let other = base + min(swaps[p.swaps_offset + matrix * p.count + k] - 1u, p.rows - 1u);
    let displaced = order[base + k];
    order[base + k] = order[other];
    order[other] = displaced;
  }
}

// The product of contract.wgsl for factors that would leave a tile nearly empty, such as a depthwise
// convolution's or a stack of tiny matrices. `p.lanes` threads share each sum.

#include engine/contract_sides
var<workgroup> partial: array<f32, ${threads}>;

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
  let split = (p.first_group + group.x) / p.groups;
  let member = thread & (p.lanes - 1u);
  let output = (p.first_group + group.x - split * p.groups) * (${threads}u / p.lanes) + thread / p.lanes;
  let line = output / p.b_count;
  let column = output - line * p.b_count;
  let batch = line / p.a_count;
  let row = line - batch * p.a_count;
  let a_at = a_start(batch) + a_outer(row);
  let b_at = b_start(batch) + b_outer(column);
  let k_end = select(0u, min((split + 1u) * p.chunk, p.length), output < p.size);
  var total = 0.0;
  for (var k = split * p.chunk + member; k < k_end; k += p.lanes) {
    total = fma(a_element(a_at + a_inner(k)), b_element(b_at + b_inner(k)), total);
  }
  for (var reach = p.lanes >> 1u; reach > 0u; reach >>= 1u) {
    if (member >= reach && member < 2u * reach) { partial[thread] = total; }
    workgroupBarrier();
    if (member < reach) { total += partial[thread + reach]; }
  }
  if (member == 0u && output < p.size) {
    emit(split * p.size + out_batch(batch) + out_row(row) + out_column(column), total);
  }
}

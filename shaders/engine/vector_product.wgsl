// A vector times a matrix. `p.lanes` threads share an output, or four if the matrix is stored by
// rows. Either way, neighbouring threads read neighbouring memory.

alias Total = ${"f32" if along_k else "vec4<f32>"};
var<workgroup> partial: array<Total, ${threads}>;

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
  let teams = ${threads}u / p.lanes;
#if along_k
  let member = thread & (p.lanes - 1u);
  let output = (p.first_group + group.x) * teams + thread / p.lanes;
  let gap = 1u;
#else
  let member = thread / teams;
  let output = (p.first_group + group.x) * teams + (thread & (teams - 1u));
  let gap = teams;
#end
  let items = select(0u, p.items, output < p.outputs);
  var sums = vec4(0.0);
  for (var k = member; k < items; k += p.lanes) {
#if along_k
    sums = fma(x[p.x_offset / 4u + k], ${widen}(matrix[p.matrix_offset / 4u + output * p.pitch + k]), sums);
#else
    sums = fma(vec4(x[p.x_offset + k]), ${widen}(matrix[p.matrix_offset / 4u + k * p.pitch + output]), sums);
#end
  }
  var total = ${"(sums.x + sums.y) + (sums.z + sums.w)" if along_k else "sums"};
  for (var reach = p.lanes >> 1u; reach > 0u; reach >>= 1u) {
    if (member >= reach && member < 2u * reach) { partial[thread] = total; }
    workgroupBarrier();
    if (member < reach) { total += partial[thread + reach * gap]; }
  }
  if (member == 0u && output < p.outputs) { emit(output * ${1 if along_k else 4}u, total); }
}

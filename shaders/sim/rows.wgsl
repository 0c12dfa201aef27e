// Copies values into rows of a sweep's table, which has a column for each copy of each member.
struct Job {
  count: u32,
  members: u32,
  columns: u32,
  first_row: u32,
  row_step: u32,
  offset: u32,
  row_stride: u32,
  member_stride: u32,
  copy_stride: u32,
  // Unless either is zero, a size outside its row's `bounds` leaves the stamp in `alarm`.
  stamp: u32,
}

@group(0) @binding(0) var<uniform> job: Job;
@group(0) @binding(1) var<storage, read> source: array<u32>;
@group(0) @binding(2) var<storage, read_write> table: array<u32>;
@group(0) @binding(3) var<storage, read_write> alarm: atomic<u32>;
@group(0) @binding(4) var<storage, read> bounds: array<u32>;

@compute @workgroup_size(${threads})
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) grid: vec3<u32>) {
  let i = id.y * grid.x * ${threads}u + id.x;
  if (i >= job.count) { return; }
  let row = i / job.columns;
  let column = i % job.columns;
  let within = column % job.members * job.member_stride + column / job.members * job.copy_stride;
  let value = source[job.offset + row * job.row_stride + within];
  let place = job.first_row + row * job.row_step;
  table[place * job.columns + column] = value;
  let size = value & 0x7fffffffu;
  if (job.stamp == 0u || size == 0u || size >= 0x7f800000u) { return; }
  if (size < bounds[2u * place] || size > bounds[2u * place + 1u]) { atomicStore(&alarm, job.stamp); }
}

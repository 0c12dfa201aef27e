// Statistics over the members of an ensemble, one workgroup for each saved value. NaN marks a
// time that a member did not reach, and is left out.
struct Job { first_row: u32, rows: u32, members: u32, states: u32, member_stride: u32, state_stride: u32 }

@group(0) @binding(0) var<uniform> job: Job;
@group(0) @binding(1) var<storage, read> output: array<f32>;
@group(0) @binding(2) var<storage, read_write> results: array<u32>;

fn value_of(row: u32, member: u32) -> f32 {
  let save = (row / job.states) * job.states * job.members;
  return output[save + (row % job.states) * job.state_stride + member * job.member_stride];
}

#if kind == "moments"
var<workgroup> partial: array<vec2<f32>, ${threads}>;
var<workgroup> count: atomic<u32>;

fn total(own: vec2<f32>, lane: u32) -> vec2<f32> {
  partial[lane] = own;
  for (var width = ${threads // 2}u; width > 0u; width >>= 1u) {
    workgroupBarrier();
    if (lane < width) { partial[lane] += partial[lane + width]; }
  }
  return workgroupUniformLoad(&partial[0]);
}

// Writes the count, the mean and the summed squared deviation. The second pass also corrects
// the rounding of the first.
@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
  let row = job.first_row + group.x;
  // Not every driver zeroes workgroup memory, though WGSL says that it must.
  if (lane == 0u) { atomicStore(&count, 0u); }
  workgroupBarrier();
  var sum = 0.0;
  var seen = 0u;
  for (var member = lane; member < job.members; member += ${threads}u) {
    let value = value_of(row, member);
    if (!f32_isnan(value)) { sum += value; seen++; }
  }
  atomicAdd(&count, seen);
  let rough_sum = total(vec2(sum, 0.0), lane).x;
  let members = atomicLoad(&count);
  let rough = rough_sum / f32(max(members, 1u));
  var sums = vec2(0.0);
  for (var member = lane; member < job.members; member += ${threads}u) {
    let value = value_of(row, member);
    let gap = value - rough;
    if (!f32_isnan(value)) { sums += vec2(gap, gap * gap); }
  }
  sums = total(sums, lane);
  if (lane == 0u) {
    let shift = sums.x / f32(max(members, 1u));
    results[3u * row] = members;
    results[3u * row + 1u] = bitcast<u32>(rough + shift);
    results[3u * row + 2u] = bitcast<u32>(max(sums.y - shift * sums.x, 0.0));
  }
}
#else
var<workgroup> histogram: array<atomic<u32>, 256>;
// The leading bytes of the answer, and its rank among the values that start with them.
var<workgroup> found: vec2<u32>;

// Orders as the floats do. The NaN that marks a gap comes last.
fn sort_key(bits: u32) -> u32 { return bits ^ select(0x80000000u, 0xffffffffu, bits >= 0x80000000u); }

// Replaces each rank in `results` by the value of that rank, found a byte at a time.
@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
  let task = job.first_row + group.x;
  if (lane == 0u) { found = vec2(0u, results[task]); }
  for (var digit = lane; digit < 256u; digit += ${threads}u) { atomicStore(&histogram[digit], 0u); }
  var mask = 0u;
  for (var shift = 24; shift >= 0; shift -= 8) {
    let prefix = workgroupUniformLoad(&found).x;
    for (var member = lane; member < job.members; member += ${threads}u) {
      let key = sort_key(bitcast<u32>(value_of(task % job.rows, member)));
      if ((key & mask) == prefix) { atomicAdd(&histogram[(key >> u32(shift)) & 255u], 1u); }
    }
    workgroupBarrier();
    if (lane == 0u) {
      var searching = true;
      for (var digit = 0u; digit < 256u; digit++) {
        let count = atomicExchange(&histogram[digit], 0u);
        if (searching && found.y < count) {
          found.x |= digit << u32(shift);
          searching = false;
        }
        found.y -= select(0u, count, searching);
      }
    }
    mask |= 255u << u32(shift);
  }
  if (lane == 0u) {
    results[task] = found.x ^ select(0xffffffffu, 0x80000000u, found.x >= 0x80000000u);
  }
}
#end

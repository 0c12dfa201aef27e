// Readies a run: its output is all NaN, which marks what is never reached, and its flags are zero.
struct Job { quads: u32, flags: u32 }

@group(0) @binding(0) var<uniform> job: Job;
@group(0) @binding(1) var<storage, read_write> output: array<vec4<u32>>;
@group(0) @binding(2) var<storage, read_write> flags: array<u32>;

@compute @workgroup_size(${threads})
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) grid: vec3<u32>) {
  let i = id.y * grid.x * ${threads}u + id.x;
  if (i < job.quads) { output[i] = vec4(0x7fc00000u); }
  if (i < job.flags) { flags[i] = 0u; }
}

// Sets the first `count` groups of four words to one value.
struct Job { count: u32, word: u32 }

@group(0) @binding(0) var<uniform> job: Job;
@group(0) @binding(1) var<storage, read_write> words: array<vec4<u32>>;

@compute @workgroup_size(${threads})
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) grid: vec3<u32>) {
  let i = id.y * grid.x * ${threads}u + id.x;
  if (i < job.count) { words[i] = vec4(job.word); }
}

// Arithmetic alone, with enough independent sums for one workgroup to fill a core.

struct Parameters { turns: u32 }
@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read_write> out: array<vec4<f32>>;

@compute @workgroup_size(${threads})
fn main(@builtin(local_invocation_index) thread: u32) {
  var sums = vec4(0.1, 0.2, 0.3, 0.4) * f32(thread);
  var others = -sums;
  for (var turn = 0u; turn < p.turns; turn++) {
#for _ in range(8)
    sums = fma(sums, vec4(0.5), vec4(1.0));
    others = fma(others, vec4(0.25), vec4(1.0));
#end
  }
  if (sums.x == others.x) { out[0] = sums + others; }
}

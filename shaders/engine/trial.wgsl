// Applies each formula to each pair of operands.

struct Parameters { count: u32, zero: u32 }
@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> pairs: array<array<${operand}, 2>>;
@group(0) @binding(2) var<storage, read_write> results: array<${operand}>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
  if (id.x >= p.count) { return; }
  let a = pairs[id.x][0];
  let b = pairs[id.x][1];
#for n, formula in enumerate(formulas)
  results[${n}u * p.count + id.x] = ${formula};
#end
}

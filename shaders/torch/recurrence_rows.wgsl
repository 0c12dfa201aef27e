// Shared by the two passes of a recurrent layer. A workgroup carries four sequences through time,
// one in each lane of a vec4, and a thread owns `units` of their hidden units.
// `rows` is how many of the four exist, and `stride` is the distance from one to the next.

#for name in loaded
fn load_${name}(index: u32, stride: u32, rows: u32) -> vec4<f32> {
  let at = p.${name}_offset + index;
  var lanes = vec4(0.0);
#for lane in range(4)
  if (rows > ${lane}u) { lanes[${lane}] = ${name}[at + ${lane}u * stride]; }
#end
  return lanes;
}
#end

#for name in stored
fn store_${name}(index: u32, stride: u32, rows: u32, lanes: vec4<f32>) {
#for lane in range(4)
  if (rows > ${lane}u) { ${name}[index + ${lane}u * stride] = lanes[${lane}]; }
#end
}
#end

#for name in ("sigmoid", "tanh", "relu")
fn each_${name}(x: vec4<f32>) -> vec4<f32> {
  return vec4(f32_${name}(x.x), f32_${name}(x.y), f32_${name}(x.z), f32_${name}(x.w));
}
#end

fn rows_of(first: u32, batch: u32, unit: u32) -> u32 {
  return select(0u, batch - first, first < batch && unit < p.width);
}

// A sequence that has no element at this step keeps its state.
fn where_present(rows: u32, fresh: vec4<f32>, kept: vec4<f32>) -> vec4<f32> {
  return select(kept, fresh, vec4(0u, 1u, 2u, 3u) < vec4(rows));
}

// The weights of all gates between two units. Callers give a zero factor to a unit past the end.
fn weights_at(source: u32, unit: u32) -> vec4<f32> {
  return weights[min(source, p.width - 1u) * p.width + min(unit, p.width - 1u)];
}

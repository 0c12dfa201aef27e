// Bounds what rounding does to each member, at the points at which the audit samples some.
// job.call has the strides of a save and of a state in `output`, the size of a group of members,
// and the number of points.
#include sim/job

// For each point, its time and its save, which is negative for the start.
@group(0) @binding(3) var<storage, read> points: array<vec2<f32>>;
@group(0) @binding(4) var<storage, read> output: array<f32>;
@group(0) @binding(5) var<storage, read_write> is_doubtful: array<u32>;
// For each group and row, the leading bits of the worst share, and then that member's place.
@group(0) @binding(6) var<storage, read_write> worst: array<atomic<u32>>;

alias State = array<f32, ${size}>;

// The values of the rows, and then the bounds on their errors.
fn evaluate(t: f32, y: State) -> array<f32, ${len(results)}> {
  #for line in lines
  ${line}
  #end
  return array<f32, ${len(results)}>(${", ".join(results)});
}

#if checks
// The values of the rows, if no product leaves the range.
fn evaluate_wide(t: f32, y: State) -> array<f32, ${rows}> {
  #for line in wide_lines
  ${line}
  #end
  return array<f32, ${rows}>(${", ".join(checks)});
}

#end
@compute @workgroup_size(${threads})
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) grid: vec3<u32>) {
  member = id.y * grid.x * ${threads}u + id.x;
  if (member >= job.members) { return; }
  var y = State(${", ".join(initial)});
  var sizes = array<f32, ${rows}>();
  var errors = array<f32, ${rows}>();
  for (var k = 0u; k < job.call.w; k++) {
    if (points[k].y >= 0.0) {
      let first = u32(points[k].y) * job.call.x + member;
      for (var i = 0u; i < ${size}u; i++) {
        let saved = output[first + i * job.call.y];
        y[i] = select(y[i], saved, f32_isfinite(saved));
      }
    }
    var found = evaluate(points[k].x, y);
    #if checks
    var wide = evaluate_wide(points[k].x, y);
    #end
    for (var i = 0u; i < ${rows}u; i++) {
      var value = abs(found[i]);
      var bound = found[${rows}u + i] * ${text(epsilon)};
      #if checks
      let gap = abs(wide[i] - select(0.0, found[i], f32_isfinite(found[i])));
      bound = select(gap, max(gap, bound), f32_isfinite(bound));
      value = abs(wide[i]);
      #end
      let is_lost = f32_isfinite(bound) & (bound > ${text(tolerance)} * value);
      let is_slope = i < ${size}u;
      errors[i] += select(0.0, bound * select(1.0, job.span.x, is_slope), is_lost);
      sizes[i] = max(sizes[i], select(value, abs(y[min(i, ${size - 1}u)]), is_slope));
    }
  }
  var is_any = false;
  for (var i = 0u; i < ${rows}u; i++) {
    let share = errors[i] / (f32(job.call.w) * max(sizes[i], 1e-30));
    if (share > ${text(tolerance)}) {
      let rank = (bitcast<u32>(share) << 1u) & ~${place_mask}u;
      atomicMax(&worst[member / job.call.z * ${rows}u + i], rank | (member % job.call.z));
      is_any = true;
    }
  }
  is_doubtful[member] = u32(is_any);
}

// Moves whole states of a large system: into place at the start, and to the output after a step.
#include sim/field_common

@group(0) @binding(3) var<storage, read_write> output: array<f32>;
@group(0) @binding(4) var<storage, read_write> state: array<f32>;
@group(0) @binding(5) var<storage, read> end: array<f32>;
#if kind == "save"
@group(0) @binding(6) var<storage, read> slopes: array<f32>;
#if method.error
@group(0) @binding(7) var<storage, read> controls: array<Control>;
@group(0) @binding(8) var<storage, read> schedule: array<vec2<f32>>;
#include sim/control
#else
@group(0) @binding(7) var<storage, read> failures: array<u32>;
#end

fn state_at(i: i32, size: f32, fraction: f32) -> f32 {
  if (fraction >= 1.0) { return end[element(i)]; }
  var change = ${dense(method.tables[0], slope_of)};
  #if len(method.tables) == 2
  if (i >= ${size // 2}) { change = ${dense(method.tables[1], slope_of)}; }
  #end
  return state[element(i)] + job.direction * size * change;
}
#end

fn store(save: u32, i: i32, value: f32) { output[slope_element(save, i)] = value; }

@compute @workgroup_size(${threads})
fn main(place: Place) {
  member = place.group.z;
  let i = group_number(place) * ${threads} + i32(place.lane);
  if (i >= ${size}) { return; }
  #if kind == "begin"
  // job.call.x counts the saves at the starting time, and `end` holds a y0 that is not swept.
  #if swept_y0
  let value = swept_value(${swept_y0[0]} + i);
  #else
  let value = end[i];
  #end
  state[element(i)] = value;
  for (var save = 0u; save < job.call.x; save++) { store(save, i, value); }
  #elif kind == "settle"
  // job.call.w counts the saves at the starting time, and `end` is the scratch array.
  let value = end[member * ${scratch_size}u + ${offset}u + u32(i)];
  state[element(i)] = value;
  for (var save = 0u; save < job.call.w; save++) { store(save, i, value); }
  #elif method.error
  let control = controls[member];
  if (control.taken == 0.0) { return; }
  for (var save = control.first_save; save < control.saved; save++) {
    let fraction = between(control.taken_from, schedule[save]) / control.taken;
    store(save, i, state_at(i, control.taken, fraction));
  }
  state[element(i)] = end[element(i)];
  #else
  // job.call is (step, save, fraction).
  if (failures[member] != 0u) { return; }
  store(job.call.y, i, state_at(i, fixed_size(job.call.x), bitcast<f32>(job.call.z)));
  #end
}

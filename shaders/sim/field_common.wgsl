// Shared by the kernels for large systems. A member of an ensemble is a layer of the grid of
// workgroups, and every array holds one member after another.
#include sim/job

#if method.error
// The fields of one member's step control, which field.py reads too.
struct Control {
  ending: u32,
  steps: u32,
  rejected: u32,
  was_rejected: u32,
  clock: vec2<f32>,
  // The step just accepted, for the kernel that commits it. A size of zero means none.
  taken_from: vec2<f32>,
  taken: f32,
  size: f32,
  first_save: u32,
  saved: u32,
}
#end

struct Place {
  @builtin(workgroup_id) group: vec3<u32>,
  @builtin(num_workgroups) grid: vec3<u32>,
  @builtin(local_invocation_index) lane: u32,
}

fn group_number(place: Place) -> i32 { return i32(place.group.y * place.grid.x + place.group.x); }
fn element(i: i32) -> u32 { return member * ${size}u + u32(i); }
fn slope_element(stage: u32, i: i32) -> u32 { return stage * job.members * ${size}u + element(i); }

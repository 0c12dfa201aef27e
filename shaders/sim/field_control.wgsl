// Accepts or rejects the step of a large system, and sizes the next. A workgroup for each member.
#include sim/field_common
#include sim/control

@group(0) @binding(3) var<storage, read> errors: array<f32>;
@group(0) @binding(4) var<storage, read> schedule: array<vec2<f32>>;
@group(0) @binding(5) var<storage, read_write> controls: array<Control>;

var<workgroup> partial: array<f32, ${threads}>;

fn decide(before: Control, error: f32) -> Control {
  var now = before;
  now.taken = 0.0;
  if (now.ending != RUNNING) { return now; }
  let factor = step_factor(error, now.was_rejected != 0u);
  if (is_stuck(now.clock, now.size, factor)) {
    now.ending = select(STEP_TOO_SMALL, NOT_FINITE, f32_isnan(error));
    return now;
  }
  now.was_rejected = u32(!f32_isfinite(error) || error >= 1.0);
  now.rejected += now.was_rejected;
  if (now.was_rejected == 0u) {
    let is_last = now.size >= between(now.clock, job.span);
    now.taken_from = now.clock;
    now.taken = now.size;
    now.first_save = now.saved;
    while (now.saved < job.saves && (is_last || between(now.clock, schedule[now.saved]) <= now.size)) {
      now.saved++;
    }
    now.steps++;
    now.clock = select(later(now.clock, now.size), job.span, is_last);
    now.ending = select(RUNNING, FINISHED, is_last);
  }
  if (now.ending == RUNNING && now.steps + now.rejected >= job.max_steps) { now.ending = OUT_OF_STEPS; }
  now.size = min(min(now.size * factor, job.max_step), between(now.clock, job.span));
  return now;
}

@compute @workgroup_size(${threads})
fn main(place: Place) {
  member = place.group.z;
  var total = 0.0;
  for (var i = place.lane; i < ${stage_groups}u; i += ${threads}u) {
    total += errors[member * ${stage_groups}u + i];
  }
  partial[place.lane] = total;
  for (var width = ${threads // 2}u; width > 0u; width >>= 1u) {
    workgroupBarrier();
    if (place.lane < width) { partial[place.lane] += partial[place.lane + width]; }
  }
  if (place.lane == 0u) { controls[member] = decide(controls[member], partial[0] / ${size}.0); }
}

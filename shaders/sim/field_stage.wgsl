// One stage of a large system, parallel over its states, or a pass that prepares an array which
// the stage reads many times. job.call is (step, whether to keep the last slope, stage's node).
#include sim/field_common

@group(0) @binding(3) var<storage, read> source: array<f32>;
#if method.error
@group(0) @binding(4) var<storage, read> controls: array<Control>;
#include sim/control
#else
// For each member, the complement of the first step that was not finite.
@group(0) @binding(4) var<storage, read_write> failures: array<atomic<u32>>;
#end
@group(0) @binding(5) var<storage, ${"read_write" if kind != "stage" else "read"}> scratch: array<f32>;
#if kind == "stage"
@group(0) @binding(6) var<storage, read> base: array<f32>;
@group(0) @binding(7) var<storage, read_write> slopes: array<f32>;
@group(0) @binding(8) var<storage, read_write> destination: array<f32>;
#end

var<private> t: f32;
var<private> h: f32;
// Within half a rounding step of 1.0 either way, and spread evenly over any run of steps.
var<private> dither: f32;
var<workgroup> partial: array<f32, ${threads}>;

fn scratch_element(i: i32) -> u32 { return member * ${scratch_size}u + u32(i); }

fn prepare(place: Place) {
  member = place.group.z;
  #if method.error
  let size = controls[member].size;
  let begin = time_at(controls[member].clock);
  let step = controls[member].steps;
  #else
  let size = fixed_size(job.call.x);
  let begin = job.start + job.direction * (f32(job.call.x) * job.dt);
  let step = job.call.x;
  noise_step = step;
  noise_scale = inverseSqrt(size);
  #end
  dither = f32(bitcast<i32>(step * 0x9e3779b9u) >> 8u) * ${2.0**-47};
  h = job.direction * size;
  t = begin + bitcast<f32>(job.call.z) * h;
}

// With the dither, the remainder moves the sum as often as it is a share of the gap. Changes below
// the state's resolution then add up, without the memory traffic of a carry.
fn unbiased_add(total: f32, change: f32) -> f32 {
  let sum = opaque(total + change);
  let rest = change - opaque(sum - total);
  let power = bitcast<f32>(bitcast<u32>(sum) & 0x7f800000u);
  return select(sum + opaque(fma(dither, power, rest)), sum, rest == 0.0);
}

fn combine(a: f32, b: f32) -> f32 { return ${combine}; }

// The result is good in lane 0.
fn across_lanes(value: f32, lane: u32) -> f32 {
  partial[lane] = value;
  for (var width = ${threads // 2}u; width > 0u; width >>= 1u) {
    workgroupBarrier();
    if (lane < width) { partial[lane] = combine(partial[lane], partial[lane + width]); }
  }
  return partial[lane];
}

#if kind == "stage"
// Each function serves the runs of states that have one length, such as the fields on a grid.
// It returns each run's slope, its next point or its share of the error, and its carry.
#for g, group in enumerate(groups)
fn advance${g}(cell: i32) -> array<vec3<f32>, ${len(group.starts)}> {
  #for line in group.lines
  ${line}
  #end
  var results: array<vec3<f32>, ${len(group.starts)}>;
  #for run, start in enumerate(group.starts)
  {
    let i = cell + ${start};
    let slope = ${group.results[run]};
    #if measures_error
    let magnitude = max(abs(base[element(i)]), abs(source[element(i)]));
    let share = scaled_square(${weighted(method.error, slope_of)}, magnitude, ${atol});
    results[${run}] = vec3(slope, select(f32_nan(), share, f32_isfinite(source[element(i)])), 0.0);
    #elif carries
    let carry = select(slopes[slope_element(${method.stages}u, i)], 0.0, job.call.x == 0u);
    let change = ${weighted(weights_of(start), slope_of)};
    results[${run}] = vec3(slope, carrying_add(base[element(i)], carry, change));
    #elif ends_step
    let change = ${weighted(weights_of(start), slope_of)};
    results[${run}] = vec3(slope, unbiased_add(base[element(i)], change), 0.0);
    #else
    results[${run}] = vec3(slope, base[element(i)] + ${weighted(weights_of(start), slope_of)}, 0.0);
    #end
  }
  #end
  return results;
}

#end
@compute @workgroup_size(${threads})
fn main(place: Place) {
  prepare(place);
  let first = group_number(place) * ${threads * cells} + i32(place.lane);
  var error = 0.0;
  #for g, group in enumerate(groups)
  if (first < ${group.length}) {
    // All loads come before any store, so that they are in flight together.
    #for c in range(cells)
    let results${c} = advance${g}(min(first + ${c * threads}, ${group.length - 1}));
    #end
    #for c in range(cells)
    if (first + ${c * threads} < ${group.length}) {
      #for run, start in enumerate(group.starts)
      keep(first + ${c * threads + start}, results${c}[${run}], &error);
      #end
    }
    #end
  }
  #end
  #if measures_error
  error = across_lanes(error, place.lane);
  if (place.lane == 0u && group_number(place) < ${stage_groups}) {
    destination[member * ${stage_groups}u + u32(group_number(place))] = error;
  }
  #elif is_last
  if (error != 0.0) { atomicMax(&failures[member], ~job.call.x); }
  #end
}

fn keep(i: i32, result: vec3<f32>, error: ptr<function, f32>) {
  if (${"job.call.y != 0u" if is_last else "true"}) { slopes[slope_element(${stage}u, i)] = result.x; }
  #if carries
  slopes[slope_element(${method.stages}u, i)] = result.z;
  #end
  #if measures_error
  *error += result.y;
  #else
  destination[element(i)] = result.y;
  *error += f32(!f32_isfinite(result.y));
  #end
}
#else
fn term(row: i32, column: i32) -> f32 {
  #for line in lines
  ${line}
  #end
  return ${result};
}

@compute @workgroup_size(${threads})
fn main(place: Place) {
  prepare(place);
  #if kind == "wide reduction"
  let row = min(group_number(place), ${rows - 1});
  var total = term(row, i32(place.lane));
  for (var column = i32(place.lane) + ${threads}; column < ${columns}; column += ${threads}) {
    total = combine(total, term(row, column));
  }
  total = across_lanes(total, place.lane);
  if (place.lane == 0u && row == group_number(place)) {
    scratch[scratch_element(${offset} + row)] = total;
  }
  #else
  let row = group_number(place) * ${threads} + i32(place.lane);
  if (row >= ${rows}) { return; }
  var total = term(row, 0);
  #if columns > 1
  for (var column = 1; column < ${columns}; column++) { total = combine(total, term(row, column)); }
  #end
  scratch[scratch_element(${offset} + row)] = total;
  #end
}
#end

// The whole time loop of a small system, one thread for each trajectory.
// A dispatch does at most job.call.x units of work, and job.call.y is 1 in the first. Between
// dispatches a trajectory rests in `records`, so the result does not depend on where they end.
#include sim/job

@group(0) @binding(3) var<storage, read> schedule: array<vec2<u32>>;
@group(0) @binding(4) var<storage, read_write> records: array<u32>;
@group(0) @binding(5) var<storage, read_write> output: array<f32>;
// The most time that a member has left, and the highest ending. FINISHED counts only if a
// state has risen again after it sank out of float32's range.
@group(0) @binding(6) var<storage, read_write> summary: array<atomic<u32>, 2>;
#if events
@group(0) @binding(7) var<storage, read_write> hits: array<f32>;
#end

alias State = array<f32, ${size}>;

fn at(row: u32) -> u32 { return row * job.members + member; }

#for row in own_rows
var<private> own${row}: f32;
#end
// The state by which `tangent` takes the derivative. One past the last is the time.
var<private> column: i32;

#for function in functions
fn ${function.name}(t: f32, y: State) -> array<f32, ${len(function.results)}> {
  #for line in function.lines
  ${line}
  #end
  return array<f32, ${len(function.results)}>(${", ".join(function.results)});
}

#end
#if method.error
#include sim/control
#end
#include sim/stepper
#if events
#include sim/events
#end

var<private> ending: u32;
var<private> steps: u32;
var<private> rejected: u32;
var<private> saved: u32;
// Adaptive: the elapsed time. Fixed: the whole steps' time, and the part done of the next step.
var<private> clock: vec2<f32>;
var<private> state: State;
var<private> proposal: f32;
var<private> was_rejected: u32;

// A bit for each state: it has been well within float32's range; it has sunk out of that since;
// it has then crept back, where a source or a reset would have lifted it at once.
#for name in ("alive", "sunk", "risen")
var<private> ${name}: array<u32, ${words}>;
#end

fn watch_range(y: State, is_last: bool) {
  #for word in range(words)
  {
    var high = 0u;
    var within = 0u;
    var nonzero = 0u;
    #for i in states[32 * word : 32 * word + 32]
    high |= select(0u, ${1 << i % 32}u, abs(y[${i}]) >= ${text(sunk * 1e10)});
    within |= select(0u, ${1 << i % 32}u, abs(y[${i}]) >= ${text(sunk)});
    nonzero |= select(0u, ${1 << i % 32}u, f32_nonzero(y[${i}]));
    #end
    alive[${word}] |= high;
    sunk[${word}] = (sunk[${word}] | (alive[${word}] & nonzero & ~within)) & ~high;
    risen[${word}] = (risen[${word}] | (sunk[${word}] & within)) & select(~0u, high, is_last);
  }
  #end
}

fn begin() {
  #for i in states
  state[${i}] = ${initial[i]};
  #end
  #if projects
  state = projection(job.start, state);
  #end
  #if method.error
  k0 = derivative(job.start, state);
  if (!is_finite(k0)) { ending = NOT_FINITE; }
  proposal = min(job.first_step, job.max_step);
  if (proposal == 0.0) { proposal = first_step(state, k0); }
  #end
  #if events
  #for j in range(len(events))
  records[at(${rows["hits"] + j}u)] = 0u;
  #end
  // A function that starts at zero is on the side that it is heading for.
  take_sides(headings(job.start, state));
  take_sides(signs(event_values(job.start, state)));
  #end
  #if is_open
  save_own_step();
  #else
  // Even a member that fails in its first step has a start.
  #if method.error
  if (schedule[0].x == 0u) { save(state); }
  #else
  if (all(schedule[0] == vec2(0u))) { save(state); }
  #end
  #end
}

fn resume() {
  #for row, (name, kind) in enumerate(fields)
  ${name} = bitcast<${kind}>(records[at(${row}u)]);
  #end
  #if is_open
  saved = 0u;
  #end
}

fn suspend() {
  if (ending != RUNNING) { watch_range(state, true); }
  #for row, (name, kind) in enumerate(fields)
  records[at(${row}u)] = bitcast<u32>(${name});
  #end
  if (ending == RUNNING) {
    atomicMax(&summary[0], bitcast<u32>(max(job.span.x - clock.x, 1e-30)));
  } else if ((ending != FINISHED) | ((risen[0] | risen[${words - 1}]) != 0u)) {
    atomicMax(&summary[1], ending);
  }
}

#if is_open
fn save_own_step() {
  let row = saved * ${size + 2}u;
  output[row] = clock.x;
  output[row + 1u] = clock.y;
  #for i in states
  output[row + ${i + 2}u] = state[${i}];
  #end
  saved++;
}
#else
fn save(y: State) {
  #for i in states
  output[at(saved * ${size}u + ${i}u)] = y[${i}];
  #end
  saved++;
}

// How far into the step the next save falls. Over 1 means later, or never.
fn next_save(size: f32) -> f32 {
  if (saved >= job.saves) { return 2.0; }
  let entry = schedule[saved];
  #if method.error
  let ahead = between(clock, bitcast<vec2<f32>>(entry));
  return select(max(ahead / size, 1.0000001), min(ahead / size, 1.0), ahead <= size);
  #else
  let share = bitcast<f32>(entry.y);
  let fraction = select(min((share - clock.y) / (1.0 - clock.y), 1.0), 1.0, share >= 1.0);
  return select(2.0, fraction, entry.x == steps);
  #end
}
#end

#if method.error
fn moment(size: f32, fraction: f32) -> vec2<f32> { return later(clock, fraction * size); }
#else
fn moment(size: f32, fraction: f32) -> vec2<f32> {
  return vec2(clock.x, clock.y * fixed_size(steps) + fraction * size);
}
#end

#if sprints
fn whole_step(n: u32, y: State, is_plain: bool) -> State {
  let h = job.direction * job.dt;
  noise_step = n;
  noise_scale = inverseSqrt(job.dt);
  return take_step(job.start + f32(n) * h, h, y, is_plain);
}

#if saves_each_step
// Nothing but steps and their saves, up to `end` or to a state that is not finite.
fn sprint(end: u32) -> bool {
  for (var n = steps; n < end; n++) {
    let y = whole_step(n, state, false);
    if (!is_finite(y)) { break; }
    state = y;
    carry = next_carry;
    steps++;
    save(y);
    if (n % 16u == 0u) { watch_range(y, false); }
  }
  clock.x = f32(steps) * job.dt;
  return steps == end;
}
#else
// Nothing but steps, up to `end`. A state that is not finite stays so, hence one test at the end.
fn sprint(end: u32) -> bool {
  var y = state;
  let first_carry = carry;
  for (var n = steps; n < end;) {
    let base = y;
    let stop = n + min(end - n, ${stretch}u - n % ${stretch}u);
    #if unrolled > 1
    for (; stop - n >= ${unrolled}u; n += ${unrolled}u) {
      #for i in range(unrolled)
      y = whole_step(n + ${i}u, y, true);
      carry = next_carry;
      #end
    }
    #end
    for (; n < stop; n++) {
      y = whole_step(n, y, true);
      carry = next_carry;
    }
    // The sum of the changes has the finer digits, unless it outweighs what is left of the state.
    #for i in () if projects else states
    let sum${i} = carrying_add(base[${i}], 0.0, carry[${i}]);
    let is_finer${i} = (abs(carry[${i}]) < abs(y[${i}])) & f32_isfinite(y[${i}]);
    y[${i}] = select(y[${i}], sum${i}.x, is_finer${i});
    carry[${i}] = select(0.0, sum${i}.y, is_finer${i});
    #end
    if (n % 16u == 0u) { watch_range(y, false); }
  }
  if (!is_finite(y)) {
    carry = first_carry;
    return false;
  }
  state = y;
  steps = end;
  clock.x = f32(steps) * job.dt;
  return true;
}
#end
#end

fn run() {
  var work = 0u;
  var may_sprint = true;
  var is_nudged = false;
  while (ending == RUNNING && work < job.call.x) {
    #if sprints
    var end = min(job.steps - 1u, steps + min(job.call.x - work, job.steps - steps));
    #if not saves_each_step
    // Stretches end at the same steps wherever dispatches do.
    end += min(job.steps - 1u - end, (${stretch}u - end % ${stretch}u) % ${stretch}u);
    if (saved < job.saves) { end = min(end, schedule[saved].x); }
    #end
    if (may_sprint && end > steps) {
      // After a failure the same steps are taken one by one, to find when it happened.
      let length = end - steps;
      may_sprint = sprint(end);
      work += select(0u, length, may_sprint);
      continue;
    }
    #end
    work++;

    #if method.error
    if (steps + rejected >= job.max_steps) { ending = OUT_OF_STEPS; break; }
    let remaining = between(clock, job.span);
    let size = min(proposal, remaining);
    let t = time_at(clock);
    #else
    if (rejected >= job.max_steps) { ending = OUT_OF_STEPS; break; }
    let size = fixed_size(steps) * (1.0 - clock.y);
    let t = job.start + job.direction * (clock.x + clock.y * fixed_size(steps));
    noise_step = steps;
    noise_scale = inverseSqrt(fixed_size(steps));
    #end
    let h = job.direction * size;
    let step = Step(t, h, state, take_step(t, h, state, false));

    #if method.error
    let error = error_of(step);
    let factor = step_factor(error, was_rejected != 0u);
    let next_size = min(size * factor, job.max_step);
    if (is_stuck(clock, size, factor)) {
      ending = select(STEP_TOO_SMALL, NOT_FINITE, f32_isnan(error));
      break;
    }
    if (!f32_isfinite(error) || error >= 1.0) {
      rejected++;
      was_rejected = 1u;
      proposal = next_size;
      continue;
    }
    #else
    // In float32 a stage can land exactly on a 0 / 0 that has a limit, as in a neuron's gates.
    // So a failed step is tried once more, from a few roundings away.
    if (!is_finite(step.end)) {
      if (is_nudged) { ending = NOT_FINITE; break; }
      #for i in states
      state[${i}] *= ${1 + 2.0**-21};
      #end
      is_nudged = true;
      work--;
      continue;
    }
    is_nudged = false;
    #end

    var reach = 1.0;
    var reached = step.end;
    #if events
    let is_first = (clock.x == 0.0) & (clock.y == 0.0);
    let crossing = find_crossing(step, is_first, ${"size >= remaining" if method.error else "steps + 1u == job.steps"});
    reach = crossing.after;
    work += select(0u, ${bisections}u, crossing.fired != 0u);
    #end

    #if not is_open
    var fraction = next_save(size);
    while (fraction <= reach) {
      save(state_at(step, max(fraction, 0.0)));
      fraction = next_save(size);
      work++;
      if (work >= job.call.x) { break; }
    }
    // The next dispatch repeats this step for the saves that are left.
    if (fraction <= reach) { break; }
    #end

    #if events
    let resetting = crossing.fired & ${resettable}u;
    if (crossing.fired == 0u) {
      take_sides(signs(crossing.values) & vec2(~recent_hits(step, 1.0)));
    } else {
      reached = state_at(step, reach);
      leave_sides(crossing.fired & zeros(crossing.values));
      if (log_hits(crossing.fired, moment(size, reach), reached)) {
        ending = EVENT;
      } else if (resetting == 0u) {
        // Watching changes nothing: the step is repeated, and searched from here on.
        take_sides(signs(crossing.values));
        scanned = reach;
        continue;
      } else {
        let is_brief = crossing.before == 0.0 || reach * size < clock.x * ${2.0**-20};
        if ((resetting & rebounding) != 0u && is_brief) { ending = EVENTS_PILE_UP; }
        let landing = jump(step, crossing, resetting);
        reach = landing.reach;
        reached = landing.state;
        next_carry = State();
        rejected++;
      }
    }
    rebounding = resetting | recent_hits(step, reach);
    scanned = 0.0;
    #end

    state = reached;
    if (steps % 16u == 0u) { watch_range(state, false); }
    carry = next_carry;
    #if method.error
    steps++;
    was_rejected = 0u;
    proposal = next_size;
    let is_last = reach * size >= remaining;
    clock = select(later(clock, reach * size), job.span, is_last);
    #if method.reuses_last_stage
    k0 = k${method.stages - 1};
    #if resets
    if (resetting != 0u) { k0 = derivative(t + reach * h, state); }
    #end
    #end
    #else
    clock.y = select(clock.y + reach * (1.0 - clock.y), 1.0, reach >= 1.0);
    if (clock.y >= 1.0) {
      steps++;
      clock = vec2(f32(steps) * job.dt, 0.0);
    }
    let is_last = steps == job.steps;
    #end
    #if is_open
    save_own_step();
    #end
    if (is_last && ending == RUNNING) { ending = FINISHED; }
  }
}

@compute @workgroup_size(${threads})
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) grid: vec3<u32>) {
  member = id.y * grid.x * ${threads}u + id.x;
  if (member >= job.members) { return; }
  #for row in own_rows
  own${row} = swept_value(${row});
  #end
  if (job.call.y == 1u) {
    begin();
  } else {
    resume();
    if (ending != RUNNING) { return; }
  }
  run();
  suspend();
}

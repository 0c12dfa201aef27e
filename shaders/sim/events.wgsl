// Finds events inside a step and applies their resets. Sets of events are bit masks.
alias Values = array<f32, ${len(events)}>;

// The events whose function was last seen above zero, and below it.
var<private> above: u32;
var<private> below: u32;
// The events that reset the state at the end of the step before.
var<private> rebounding: u32;
// The events that have a hit at the moment of a reset.
var<private> coinciding: u32;
// How much of this step has been searched already.
var<private> scanned: f32;

struct Crossing { fired: u32, before: f32, after: f32, values: Values }

fn signs(values: Values) -> vec2<u32> {
  var masks = vec2(0u);
  #for j in range(len(events))
  masks |= vec2(u32(values[${j}] > 0.0), u32(values[${j}] < 0.0)) * ${1 << j}u;
  #end
  return masks;
}

fn zeros(values: Values) -> u32 {
  var mask = 0u;
  #for j in range(len(events))
  mask |= u32(!f32_nonzero(values[${j}])) * ${1 << j}u;
  #end
  return mask;
}

// A function that is exactly zero stays on the side where it was.
fn take_sides(masks: vec2<u32>) {
  above = (above & ~masks.y) | masks.x;
  below = (below & ~masks.x) | masks.y;
}

// One that has fired by reaching zero must not be found there again.
fn leave_sides(mask: u32) {
  above &= ~mask;
  below &= ~mask;
}

fn headings(t: f32, y: State) -> vec2<u32> {
  let masks = signs(event_slopes(t, y));
  return select(masks, masks.yx, job.direction < 0.0);
}

// For the events in `touching`, to reach zero is enough.
fn fired_by(values: Values, touching: u32) -> u32 {
  let masks = signs(values) | vec2(touching & zeros(values));
  return (above & masks.y & ${falling}u) | (below & masks.x & ${rising}u);
}

fn find_crossing(step: Step, is_first: bool, is_last: bool) -> Crossing {
  let ends = event_values(select(step.t + step.h, job.end, is_last), step.end);
  #if counts_start
  if (is_first & (scanned == 0.0)) {
    let values = event_values(step.t, step.start);
    let fired = zeros(values) & ((~signs(ends).x & ${falling}u) | (~signs(ends).y & ${rising}u));
    if (fired != 0u) { return Crossing(fired, 0.0, ${at_once}, values); }
  }
  #end
  var found = Crossing(0u, scanned, 1.0, ends);
  // A terminal event may be written as `0 if done else 1`.
  var touching = zeros(found.values) & ${terminal}u;
  if (touching != 0u) { touching &= ~zeros(event_values(step.t, step.start)); }
  // No later step will show whether a function that ends on zero crosses it.
  let at_end = fired_by(ends, touching | select(0u, zeros(ends) & ${bouncing}u, is_last));
  found.fired = at_end;
  if (found.fired == 0u) { return found; }
  for (var turn = 0; turn < ${bisections}; turn++) {
    let middle = 0.5 * (found.before + found.after);
    let values = event_values(step.t + middle * step.h, state_at(step, middle));
    let fired = fired_by(values, touching);
    if (fired == 0u) {
      found.before = middle;
    } else {
      found = Crossing(fired, found.before, middle, values);
    }
  }
  let slack = ${2.0**-22} * max(abs(job.start), abs(job.end));
  if (is_last & ((1.0 - found.after) * abs(step.h) <= slack)) {
    found = Crossing(at_end, found.before, 1.0, ends);
  }
  let chatters = ((found.fired & ~(rebounding & ~${bouncing}u)) == 0u) & (found.after < ${chatter});
  found.before = select(found.before, 1.0, chatters);
  found.after = select(found.after, 1.0, chatters);
  return found;
}

// Returns whether one of the events ends the run.
fn log_hits(fired: u32, when: vec2<f32>, y: State) -> bool {
  var stops = false;
  var terminal = array(${", ".join("%du" % event.terminal for event in events)});
  for (var left = fired; left != 0u; left &= left - 1u) {
    let j = firstTrailingBit(left);
    let count = records[at(${rows["hits"]}u + j)];
    records[at(${rows["hits"]}u + j)] = count + 1u;
    stops |= count + 1u == terminal[j];
    if (count < job.event_slots) {
      let row = (j * job.event_slots + count) * ${size + 2}u;
      hits[at(row)] = when.x;
      hits[at(row + 1u)] = when.y;
      #for i in states
      hits[at(row + ${i + 2}u)] = y[${i}];
      #end
    }
  }
  return stops;
}

fn reset_at(step: Step, fraction: f32, fired: u32) -> State {
  var y = state_at(step, fraction);
  for (var left = fired; left != 0u; left &= left - 1u) {
    switch (firstTrailingBit(left)) {
      #for j in resets
      case ${j}u: { y = reset_${j}(step.t + fraction * step.h, y); }
      #end
      default: {}
    }
  }
  return y;
}

// Rounding may put hits of one moment this far apart, and a sliver of a step between them.
fn blur(step: Step) -> f32 { return ${2.0**-21} * (clock.x + abs(step.h)); }

// The time may be rounded back to before these, which must not happen twice for that.
fn recent_hits(step: Step, fraction: f32) -> u32 {
  return select(0u, rebounding & ${bouncing}u, fraction * abs(step.h) < blur(step));
}

struct Jump { reach: f32, state: State }

fn jump(step: Step, crossing: Crossing, resetting: u32) -> Jump {
  let t = step.t + crossing.after * step.h;
  let recent = recent_hits(step, crossing.after);
  #if reads_hits
  var ahead = event_slopes(t, state_at(step, crossing.after));
  #for j in range(len(events))
  ahead[${j}] = crossing.values[${j}] + ahead[${j}] * job.direction * blur(step);
  #end
  coinciding = recent | crossing.fired | fired_by(ahead, 0u);
  #end
  var result = Jump(crossing.after, reset_at(step, crossing.after, resetting));
  var values = event_values(t, result.state);
  let heading = headings(t, result.state);
  var bounced = resetting & fired_by(values, 0u) & ((above & heading.x) | (below & heading.y));
  bounced &= ${bouncing}u;
  #for j in resets
  bounced &= ~(u32(abs(values[${j}]) > 2.0 * abs(crossing.values[${j}])) << ${j}u);
  #end
  // A bounce starts from just before the surface, so the next flight is seen whole.
  if (bounced != 0u) {
    result = Jump(crossing.before, reset_at(step, crossing.before, resetting));
    values = event_values(step.t + crossing.before * step.h, result.state);
  }
  let kept = recent & ~resetting & ~(signs(values) ^ signs(crossing.values)).x;
  take_sides(signs(values) & vec2(~(bounced | kept)));
  return result;
}

// CTC's sums over alignments. A workgroup walks one sample's frames, forward or backward, and writes
// the log weight with which paths arrive at each state. A whole number near each frame's best is
// taken off the next, which keeps the digits that the frames' differences need.

var<workgroup> best: array<atomic<i32>, 3>;
var<private> sample: u32;
var<private> direction: u32;
var<private> frames: u32;
var<private> states: u32;

const impossible = ${impossible};
const lowest = -1000000000;

fn own(step: u32, count: u32) -> u32 { return select(step, count - 1u - step, direction == 1u); }
fn place(step: u32, state: u32) -> u32 {
  return (own(step, frames) * p.batch + sample) * p.states + own(state, states);
}
fn label(state: u32) -> u32 { return labels[sample * p.states + own(state, states)].x; }

// The weight of the paths that are in this state after so many steps. A state below 0 wraps round.
fn path(steps: u32, state: u32) -> f32 {
  if (state >= states) { return impossible; }
  if (steps == 0u) { return select(impossible, 0.0, state == 0u); }
  let at = place(steps - 1u, state);
  return f32_max(arrivals[direction * p.size + at] + emissions[at], impossible);
}

fn log_sum(x: vec3<f32>) -> f32 {
  let top = max(x.x, max(x.y, x.z));
  return top + f32_log(f32_exp(x.x - top) + f32_exp(x.y - top) + f32_exp(x.z - top));
}

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
  sample = (p.first_group + group.x) % p.batch;
  direction = (p.first_group + group.x) / p.batch;
  frames = lengths[sample].x;
  states = 2u * lengths[p.batch + sample].x + 1u;
  if (thread < 3u) { atomicStore(&best[thread], select(lowest, 0, thread == 2u)); }
  workgroupBarrier();
  var removed = 0.0;
  for (var step = 0u; step < p.frames; step++) {
    let shift = f32(atomicLoad(&best[(step + 2u) % 3u]));
    if (thread == 0u) { atomicStore(&best[(step + 1u) % 3u], lowest); }
    if (step < frames) {
      removed += shift;
      var top = f32(lowest);
      for (var state = thread; state < states; state += ${threads}u) {
// A path may skip the blank between two different labels.
        let may_skip = state >= 2u && label(state) != label(state - 2u);
        let skipping = select(impossible, path(step, state - 2u), may_skip);
        let arrival = log_sum(vec3(path(step, state), path(step, state - 1u), skipping) - shift);
        let at = place(step, state);
        arrivals[direction * p.size + at] = arrival;
        top = max(top, arrival + emissions[at]);
      }
      atomicMax(&best[step % 3u], i32(top));
    }
    storageBarrier();
    workgroupBarrier();
  }
  if (thread == 0u && direction == 0u) {
    likelihoods[sample] = removed + log_sum(vec3(path(frames, states - 1u), path(frames, states - 2u), impossible));
  }
}

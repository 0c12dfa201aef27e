// The yardstick for ensembles: classic RK4 on the Lorenz system, as one would write it by hand.
struct Job { members: u32, steps: u32, dt: f32, resumes: u32 }

@group(0) @binding(0) var<uniform> job: Job;
@group(0) @binding(1) var<storage, read> rhos: array<f32>;
@group(0) @binding(2) var<storage, read_write> states: array<vec4f>;

fn lorenz(s: vec3f, rho: f32) -> vec3f {
  return vec3f(10.0 * (s.y - s.x), s.x * (rho - s.z) - s.y, s.x * s.y - 8.0 / 3.0 * s.z);
}

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
  if (id.x >= job.members) { return; }
  let rho = rhos[id.x];
  let h = job.dt;
  var s = vec3f(1.0, 0.0, 0.0);
  if (job.resumes != 0u) { s = states[id.x].xyz; }
  let steps = job.steps;
  for (var n = 0u; n < steps; n++) {
    let k1 = lorenz(s, rho);
    let k2 = lorenz(s + 0.5 * h * k1, rho);
    let k3 = lorenz(s + 0.5 * h * k2, rho);
    let k4 = lorenz(s + h * k3, rho);
    s += h / 6.0 * (k1 + 2.0 * k2 + 2.0 * k3 + k4);
  }
  states[id.x] = vec4f(s, 0.0);
}

// The largest element of each window, and its index within the plane. The first of equals wins,
// and NaN beats any number. Index functions give (address, three coordinates).

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
  let task = (p.first_group + group.x) * ${threads}u + thread;
  if (task >= p.size) { return; }
  let corner = window_corner(task) + vec4(p.x_offset + p.start, p.origin0, p.origin1, p.origin2);
  var best = f32_from_bits(0xff800000u);
  var winner = 0xffffffffu;
  for (var n = 0u; n < p.taps; n++) {
    let at = corner + window_tap(n);
    if (all(at.yzw < vec3(p.bound0, p.bound1, p.bound2))) {
      let item = x[at.x];
      if (winner == 0xffffffffu || f32_isnan(item) || (!f32_isnan(best) && item > best)) {
        best = item;
        winner = (at.y * p.bound1 + at.z) * p.bound2 + at.w;
      }
    }
  }
  values[task] = best;
  indices[task] = select(winner, 0u, winner == 0xffffffffu);
}

// Jacobi's rotations on small symmetric tiles, until they are diagonal or `p.sweeps` are done.
// A team takes a tile, and each thread two rows by two columns of it. `turn` is the product of the
// rotations less the identity, which keeps the digits of small angles. Likewise the tile's diagonal
// holds only its change, as a large value would swallow many small steps of one sign.

var<workgroup> tile: array<array<f32, ${size + 1}>, ${teams * size}>;
var<workgroup> diagonal: array<f32, ${teams * size}>;
var<workgroup> product: array<array<f32, ${size + 1}>, ${teams * size}>;
// The sine, the tangent of half the angle, and how far the diagonal moves.
var<workgroup> angles: array<vec4<f32>, ${teams * half}>;
var<workgroup> has_turned: atomic<u32>;
var<workgroup> goes_on: u32;

// A round robin, in which every two indices meet once.
fn pair(place: u32, step: u32) -> vec2<u32> {
  let second = select((step + ${size - 1}u - place) % ${size - 1}u, ${size - 1}u, place == 0u);
  return vec2((step + place) % ${size - 1}u, second);
}

fn angle_for(first: f32, second: f32, between: f32) -> vec4<f32> {
  if (abs(between) <= max(p.threshold * sqrt(abs(first)) * sqrt(abs(second)), 1e-30)) { return vec4(0.0); }
  let gap = 0.5 * (second - first);
  let sides = vec2(abs(gap), select(between, -between, gap < 0.0)) / max(abs(gap), abs(between));
  let tangent = f32_div(sides.y, sides.x + length(sides));
  let half_tangent = f32_div(tangent, 1.0 + sqrt(1.0 + tangent * tangent));
  let sine = f32_div(2.0 * half_tangent, 1.0 + half_tangent * half_tangent);
  return vec4(sine, half_tangent, tangent * between, 0.0);
}

fn change(x: vec2<f32>, angle: vec4<f32>) -> vec2<f32> {
  return angle.x * vec2(-x.y - angle.y * x.x, x.x - angle.y * x.y);
}

fn turned(x: vec2<f32>, angle: vec4<f32>) -> vec2<f32> { return x + change(x, angle); }

@compute @workgroup_size(${teams * half * half})
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
  let team = thread / ${half * half}u;
  let down = thread / ${half}u % ${half}u;
  let across = thread % ${half}u;
  let task = (p.first_group + group.x) * ${teams}u + team;
  let top = team * ${size}u;
  let given = p.tiles_offset + tiles_batch(min(task, p.tasks - 1u));
  for (var n = 0u; n < 4u; n++) {
    let row = down + n / 2u * ${half}u;
    let column = across + n % 2u * ${half}u;
    let x = tiles[given + max(row, column) * p.tiles_row + min(row, column) * p.tiles_column];
    tile[top + row][column] = select(x, 0.0, row == column);
    if (row == column) { diagonal[top + row] = x; }
    product[top + row][column] = 0.0;
  }
  if (thread == 0u) { atomicStore(&has_turned, 0u); }
  workgroupBarrier();
  for (var sweep = 0u; sweep < p.sweeps; sweep++) {
    for (var step = 0u; step < ${size - 1}u; step++) {
      let rows = top + pair(down, step);
      let columns = pair(across, step);
      if (down == 0u) {
        let first = diagonal[top + columns.x] + tile[top + columns.x][columns.x];
        let second = diagonal[top + columns.y] + tile[top + columns.y][columns.y];
        let angle = angle_for(first, second, tile[top + columns.x][columns.y]);
        angles[team * ${half}u + across] = angle;
        if (angle.x != 0.0) { atomicStore(&has_turned, 1u); }
      }
      workgroupBarrier();
      let left = angles[team * ${half}u + down];
      let right = angles[team * ${half}u + across];
      var upper = vec2(tile[rows.x][columns.x], tile[rows.x][columns.y]);
      var lower = vec2(tile[rows.y][columns.x], tile[rows.y][columns.y]);
      if (down != across) {
        upper = turned(upper, right);
        lower = turned(lower, right);
        let first = turned(vec2(upper.x, lower.x), left);
        let second = turned(vec2(upper.y, lower.y), left);
        upper = vec2(first.x, second.x);
        lower = vec2(first.y, second.y);
      } else if (right.x != 0.0) {
        upper = vec2(upper.x - right.z, 0.0);
        lower = vec2(0.0, lower.y + right.z);
      }
#for row, values in (("rows.x", "upper"), ("rows.y", "lower"))
      {
        tile[${row}][columns.x] = ${values}.x;
        tile[${row}][columns.y] = ${values}.y;
        let before = vec2(product[${row}][columns.x], product[${row}][columns.y]);
        let after = before + change(before + vec2<f32>(vec2(${row} - top) == columns), right);
        product[${row}][columns.x] = after.x;
        product[${row}][columns.y] = after.y;
      }
#end
      workgroupBarrier();
    }
    if (thread == 0u) { goes_on = atomicExchange(&has_turned, 0u); }
    if (workgroupUniformLoad(&goes_on) == 0u) { break; }
  }
  if (task >= p.tasks) { return; }
  for (var n = 0u; n < 4u; n++) {
    let row = down + n / 2u * ${half}u;
    let column = across + n % 2u * ${half}u;
    let place = (task * ${size}u + row) * ${size}u + column;
    turn[place] = product[top + row][column];
    settled[place] = tile[top + max(row, column)][min(row, column)] + select(0.0, diagonal[top + row], row == column);
  }
}

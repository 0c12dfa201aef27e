// The mean of the negated score of each row's class, over the rows that are not ignored.

var<workgroup> partial: array<vec2<f32>, ${threads}>;

@compute @workgroup_size(${threads})
fn main(@builtin(local_invocation_index) thread: u32) {
  var sum_and_count = vec2(0.0);
  for (var row = thread; row < p.rows; row += ${threads}u) {
    let wanted = targets[p.targets_offset + row * p.stride];
    var column = -1;
    if (any(wanted != vec2(p.ignored_low, p.ignored_high))) {
      column = i32(checked_index(wanted, p.classes, false));
      sum_and_count += vec2(-scores[row * p.classes + u32(column)], 1.0);
    }
    chosen[row] = column;
  }
  partial[thread] = sum_and_count;
  for (var reach = ${threads // 2}u; reach > 0u; reach >>= 1u) {
    workgroupBarrier();
    if (thread < reach) { partial[thread] += partial[thread + reach]; }
  }
  if (thread == 0u) {
    let total = partial[0];
    loss[0] = select(f32_nan(), f32_div(total.x, total.y), total.y > 0.0);
    count[0] = total.y;
  }
}

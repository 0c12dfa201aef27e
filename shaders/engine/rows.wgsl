// Softmax and normalisation of contiguous rows. `p.lanes` threads share a row, and read it three
// times; the later two come from the cache.

alias Item = ${"vec4<f32>" if width == 4 else "f32"};
var<workgroup> partial: array<f32, ${threads}>;

#for name, combine in [("sum", "%s + %s"), ("max", "f32_max(%s, %s)")]
fn row_${name}(own: Item, thread: u32) -> f32 {
#if width == 4
  var total = ${combine % (combine % ("own.x", "own.y"), combine % ("own.z", "own.w"))};
#else
  var total = own;
#end
  let member = thread & (p.lanes - 1u);
  workgroupBarrier();
  partial[thread] = total;
  for (var reach = p.lanes >> 1u; reach > 0u; reach >>= 1u) {
    workgroupBarrier();
    if (member < reach) {
      total = ${combine % ("total", "partial[thread + reach]")};
      partial[thread] = total;
    }
  }
  workgroupBarrier();
  return partial[thread - member];
}
#end

fn item_exp(x: Item) -> Item {
#if width == 4
  return vec4(f32_exp(x.x), f32_exp(x.y), f32_exp(x.z), f32_exp(x.w));
#else
  return f32_exp(x);
#end
}

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
  let member = thread & (p.lanes - 1u);
  let row = (p.first_group + group.x) * (${threads}u / p.lanes) + thread / p.lanes;
  let items = select(0u, p.items, row < p.rows);
  let base = p.x_offset / ${width}u + row * p.items;
  var sum = Item();
#if mode == "normalize"
  for (var n = member; n < items; n += p.lanes) { sum += x[base + n]; }
  let mean = f32_div(row_sum(sum, thread), p.length);
  var squares = Item();
  for (var n = member; n < items; n += p.lanes) {
    let centred = x[base + n] - mean;
    squares += centred * centred;
  }
  let scale = f32_rsqrt(row_sum(squares, thread) / p.length + p.epsilon);
  if (member == 0u && row < p.rows) {
    means[row] = mean;
    scales[row] = scale;
  }
#else
// A NaN that `max` skips here still reaches the sum.
  var largest = Item(f32_from_bits(0xff800000u));
  for (var n = member; n < items; n += p.lanes) { largest = max(largest, x[base + n]); }
  var top = row_max(largest, thread);
#if mode == "masked_softmax"
  top = select(top, 0.0, bitcast<u32>(top) == 0xff800000u);
#end
  for (var n = member; n < items; n += p.lanes) { sum += item_exp(x[base + n] - top); }
  let total = row_sum(sum, thread);
#if mode == "log_softmax"
  let log_total = f32_log(total);
#else
  let scale = select(0.0, f32_div(1.0, total), f32_nonzero(total));
#end
#end
  for (var n = member; n < items; n += p.lanes) {
#if mode == "normalize"
    let result = (x[base + n] - mean) * scale;
#elif mode == "log_softmax"
    let result = x[base + n] - top - log_total;
#else
    let result = item_exp(x[base + n] - top) * scale;
#end
    emit((row * p.items + n) * ${width}u, result);
  }
}

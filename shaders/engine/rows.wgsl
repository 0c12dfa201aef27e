// Softmax and normalisation of contiguous rows. `p.lanes` threads share a row. Each keeps its first
// items in registers; the rest of a long row is read three times, the later two from the cache.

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
  let rest = member + ${held}u * p.lanes;
  let absent = Item(${"0.0" if mode == "normalize" else "f32_from_bits(0xff800000u)"});
#for n in range(held)
  let is_there${n} = member + ${n}u * p.lanes < items;
  var held${n} = absent;
  if (is_there${n}) { held${n} = x[base + member + ${n}u * p.lanes]; }
#end
  var sum = Item();
#if mode == "normalize"
#for n in range(held)
  sum += held${n};
#end
  for (var n = rest; n < items; n += p.lanes) { sum += x[base + n]; }
  let shift = f32_div(row_sum(sum, thread), p.length);
  var squares = Item();
#for n in range(held)
  held${n} -= shift;
  if (is_there${n}) { squares += held${n} * held${n}; }
#end
  for (var n = rest; n < items; n += p.lanes) {
    let centred = x[base + n] - shift;
    squares += centred * centred;
  }
  let scale = f32_rsqrt(row_sum(squares, thread) / p.length + p.epsilon);
  if (member == 0u && row < p.rows) {
    means[row] = shift;
    scales[row] = scale;
  }
#else
// A NaN that `max` skips here still reaches the sum.
  var largest = absent;
#for n in range(held)
  largest = max(largest, held${n});
#end
  for (var n = rest; n < items; n += p.lanes) { largest = max(largest, x[base + n]); }
  var shift = row_max(largest, thread);
#if mode == "masked_softmax"
  shift = select(shift, 0.0, bitcast<u32>(shift) == 0xff800000u);
#end
#for n in range(held)
  if (is_there${n}) {
#if mode == "log_softmax"
    held${n} -= shift;
    sum += item_exp(held${n});
#else
    held${n} = item_exp(held${n} - shift);
    sum += held${n};
#end
  }
#end
  for (var n = rest; n < items; n += p.lanes) { sum += item_exp(x[base + n] - shift); }
  let total = row_sum(sum, thread);
#if mode == "log_softmax"
  let log_total = f32_log(total);
#else
  let scale = select(0.0, f32_div(1.0, total), f32_nonzero(total));
#end
#end
#for finish in ["- log_total" if mode == "log_softmax" else "* scale"]
#for n in range(held)
  if (is_there${n}) { emit((row * p.items + member + ${n}u * p.lanes) * ${width}u, held${n} ${finish}); }
#end
  for (var n = rest; n < items; n += p.lanes) {
    emit((row * p.items + n) * ${width}u, ${"item_exp" if mode in ("softmax", "masked_softmax") else ""}(x[base + n] - shift) ${finish});
  }
#end
}

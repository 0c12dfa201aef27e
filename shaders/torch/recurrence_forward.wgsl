// Many steps of a recurrent layer. Step t has the rows from starts[t] to starts[t + 1].
// `notes` keeps for each row what the backward pass needs, beginning with the previous state.

#include torch/recurrence_rows

var<workgroup> tile: array<vec4<f32>, ${threads}>;

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
  let first = (p.first_group + group.x) * 4u;
  let width = p.width;
#for u in range(units)
  let unit${u} = thread + ${u * threads}u;
  let batch_rows${u} = rows_of(first, p.batch, unit${u});
  var hidden${u} = load_before(first * width + unit${u}, width, batch_rows${u});
#if mode == "LSTM"
  var cell${u} = load_before((p.batch + first) * width + unit${u}, width, batch_rows${u});
#end
#end

  for (var n = 0u; n < p.steps; n++) {
#for u in range(units)
#for gate in range(gates)
    var sum${u}_${gate} = vec4(bias[p.bias_offset + ${gate}u * width + min(unit${u}, width - 1u)]);
#end
#end
#for part in range(units)
    tile[thread] = hidden${part};
    workgroupBarrier();
    for (var k = 0u; k < min(${threads}u, width - ${part * threads}u); k += 4u) {
#for ahead in range(4)
#for u in range(units)
      {
        let w = weights_at(k + ${part * threads + ahead}u, unit${u});
#for gate in range(gates)
        sum${u}_${gate} += tile[k + ${ahead}u] * w[${gate}];
#end
      }
#end
#end
    }
    workgroupBarrier();
#end

    let t = select(n, p.steps - 1u - n, p.reverse != 0u);
    let row = starts[t] + first;
#for u in range(units)
    {
      let rows = rows_of(row, starts[t + 1u], unit${u});
#for gate in range(gates)
      let x${gate} = load_driven((row * ${gates}u + ${gate}u) * width + unit${u}, ${gates}u * width, rows);
#end
      let previous = hidden${u};
#if mode == "LSTM"
      let admit = each_sigmoid(x0 + sum${u}_0);
      let keep = each_sigmoid(x1 + sum${u}_1);
      let candidate = each_tanh(x2 + sum${u}_2);
      let show = each_sigmoid(x3 + sum${u}_3);
      let old_cell = cell${u};
      cell${u} = where_present(rows, keep * old_cell + admit * candidate, old_cell);
      let squashed = each_tanh(cell${u});
      let fresh = show * squashed;
#elif mode == "GRU"
      let reset = each_sigmoid(x0 + sum${u}_0);
      let update = each_sigmoid(x1 + sum${u}_1);
      let recalled = sum${u}_2;
      let candidate = each_tanh(x2 + reset * recalled);
      let fresh = candidate + update * (previous - candidate);
#else
      let fresh = each_${mode[4:].lower()}(x0 + sum${u}_0);
#end
      hidden${u} = where_present(rows, fresh, previous);
      store_out(row * width + unit${u}, width, rows, fresh);
#for place, name in enumerate(noted)
      store_notes((row * ${len(noted)}u + ${place}u) * width + unit${u}, ${len(noted)}u * width, rows, ${name});
#end
    }
#end
  }

#for u in range(units)
  store_after(first * width + unit${u}, width, batch_rows${u}, hidden${u});
#if mode == "LSTM"
  store_after((p.batch + first) * width + unit${u}, width, batch_rows${u}, cell${u});
#end
#end
}

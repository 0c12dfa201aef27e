// The steps of recurrence_forward in the opposite order. `grad_sums` is the gradient of the gates'
// recurrent sums. It is also that of their inputs, except in a GRU, which has `grad_driven`.

#include torch/recurrence_rows

var<workgroup> tile: array<array<vec4<f32>, ${gates}>, ${threads}>;

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
  let first = (p.first_group + group.x) * 4u;
  let width = p.width;
#for u in range(units)
  let unit${u} = thread + ${u * threads}u;
  let batch_rows${u} = rows_of(first, p.batch, unit${u});
  var hidden${u} = load_grad_after(first * width + unit${u}, width, batch_rows${u});
#if mode == "LSTM"
  var cell${u} = load_grad_after((p.batch + first) * width + unit${u}, width, batch_rows${u});
#end
#end

  for (var n = 0u; n < p.steps; n++) {
    let t = select(p.steps - 1u - n, n, p.reverse != 0u);
    let row = starts[t] + first;
#for u in range(units)
    let rows${u} = rows_of(row, starts[t + 1u], unit${u});
    var sum${u} = vec4(0.0);
#end
#for part in range(units)
    {
      let rows = rows${part};
#for place, name in enumerate(noted)
      let ${name} = load_notes((row * ${len(noted)}u + ${place}u) * width + unit${part}, ${len(noted)}u * width, rows);
#end
      let grad = hidden${part} + load_grad_out(row * width + unit${part}, width, rows);
      let at = row * ${gates}u * width + unit${part};
#if mode == "LSTM"
      let grad_cell = cell${part} + grad * show * (1.0 - squashed * squashed);
      cell${part} = where_present(rows, grad_cell * keep, cell${part});
      let gate0 = grad_cell * candidate * admit * (1.0 - admit);
      let gate1 = grad_cell * old_cell * keep * (1.0 - keep);
      let gate2 = grad_cell * admit * (1.0 - candidate * candidate);
      let gate3 = grad * squashed * show * (1.0 - show);
#elif mode == "GRU"
      let grad_candidate = grad * (1.0 - update) * (1.0 - candidate * candidate);
      let gate0 = grad_candidate * recalled * reset * (1.0 - reset);
      let gate1 = grad * (previous - candidate) * update * (1.0 - update);
      let gate2 = grad_candidate * reset;
      sum${part} += grad * update;
#for gate, name in enumerate(("gate0", "gate1", "grad_candidate"))
      store_grad_driven(at + ${gate}u * width, 3u * width, rows, ${name});
#end
#elif mode == "RNN_TANH"
      let gate0 = grad * (1.0 - fresh * fresh);
#else
      let gate0 = select(grad, vec4(0.0), fresh <= vec4(0.0));
#end
#for gate in range(gates)
      store_grad_sums(at + ${gate}u * width, ${gates}u * width, rows, gate${gate});
      tile[thread][${gate}] = where_present(rows, gate${gate}, vec4(0.0));
#end
    }
    workgroupBarrier();
    for (var k = 0u; k < min(${threads}u, width - ${part * threads}u); k += 4u) {
#for ahead in range(4)
#for u in range(units)
      {
        let w = weights_at(k + ${part * threads + ahead}u, unit${u});
#for gate in range(gates)
        sum${u} += tile[k + ${ahead}u][${gate}] * w[${gate}];
#end
      }
#end
#end
    }
    workgroupBarrier();
#end
#for u in range(units)
    hidden${u} = where_present(rows${u}, sum${u}, hidden${u});
#end
  }

#for u in range(units)
  store_grad_before(first * width + unit${u}, width, batch_rows${u}, hidden${u});
#if mode == "LSTM"
  store_grad_before((p.batch + first) * width + unit${u}, width, batch_rows${u}, cell${u});
#end
#end
}

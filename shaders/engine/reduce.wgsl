// Fused elementwise operations that feed one or more reductions. `p.lanes` threads share an output,
// or `abreast` neighbouring outputs. Neighbouring threads always read neighbouring memory.

#for n, total in enumerate(totals)
var<workgroup> partial${n}: array<${total.register}, ${threads}>;
#end

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
  let split = (p.first_group + group.x) / p.tiles;
  let tile = (p.first_group + group.x) - split * p.tiles;
  let columns = ${threads}u / p.lanes;
#if reduces_innermost
  let member = thread & (p.lanes - 1u);
  let output = tile * columns + thread / p.lanes;
  let gap = 1u;
#else
  let member = thread / columns;
  let output = (tile * columns + (thread & (columns - 1u))) * ${abreast}u;
  let gap = columns;
#end
#for n, total in enumerate(totals)
#if abreast > 1
  let identity${n}: ${total.register} = ${total.identity};
  var totals${n} = array(identity${n}, identity${n}, identity${n}, identity${n});
#else
  var total${n}: ${total.register} = ${total.identity};
#end
#end
  if (output < p.outputs) {
    let base = kept_index(output);
    let end = min((split + 1u) * p.chunk, p.length);
    for (var r = split * p.chunk + member * ${stride}u; r < end; r += p.lanes * ${stride}u) {
      let first = base + reduced_index(r);
${body}
    }
  }
#for lane in range(abreast)
  {
#for n in range(len(totals) if abreast > 1 else 0)
    var total${n} = totals${n}[${lane}];
#end
#if lane
    workgroupBarrier();
#end
    for (var reach = p.lanes >> 1u; reach > 0u; reach >>= 1u) {
      if (member >= reach && member < 2u * reach) {
#for n in range(len(totals))
        partial${n}[thread] = total${n};
#end
      }
      workgroupBarrier();
      if (member < reach) {
#for n, total in enumerate(totals)
        let other${n} = partial${n}[thread + reach * gap];
        total${n} = ${total.combine.format("total" + str(n), "other" + str(n))};
#end
      }
    }
    if (member == 0u && output < p.outputs) {
#for n, total in enumerate(totals)
      ${total.binding}[split * p.outputs + output + ${lane}u] = ${total.finish.format("total" + str(n))};
#end
    }
  }
#end
}

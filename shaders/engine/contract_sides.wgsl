// A side with `bounds` is a sliding window: its index functions also give coordinates, and an
// element whose coordinates fall outside is padding.
#for side in sides
#if side.bounds
fn ${side.name}_element(at: vec${side.bounds + 1}<u32>) -> f32 {
  if (${" && ".join("at[%d] < p.%s_bound%d" % (d + 1, side.name, d) for d in range(side.bounds))}) {
    return ${side.name}[at.x];
  }
  return 0.0;
}

fn ${side.name}_start(batch: u32) -> vec${side.bounds + 1}<u32> {
  return ${side.name}_batch(batch) + vec${side.bounds + 1}(p.${side.name}_offset + p.${side.name}_start, ${", ".join("p.%s_origin%d" % (side.name, d) for d in range(side.bounds))});
}
#else
#if side.load == "scalar"
fn ${side.name}_element(at: u32) -> f32 { return ${side.name}[at]; }
#end
fn ${side.name}_start(batch: u32) -> u32 { return ${side.name}_batch(batch) + p.${side.name}_offset; }
#end
#end

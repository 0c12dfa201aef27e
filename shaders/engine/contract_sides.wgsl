// A side with `bounds` is a sliding window: its index functions also give coordinates, and an
// element whose coordinates fall outside is padding.
#for sources in [[side.source for side in sides]]
#include engine/sources
#end
#for side in sides
#for s in [side.name]
#if side.bounds
alias ${s}_Place = vec${side.bounds + 1}<u32>;
fn ${s}_is_inside(at: ${s}_Place) -> bool {
  return ${" & ".join("(at[%d] < p.%s_bound%d)" % (d + 1, s, d) for d in range(side.bounds))};
}

fn ${s}_element(at: ${s}_Place) -> f32 {
  if (${s}_is_inside(at)) { return ${s}_scalar(at.x); }
  return 0.0;
}

fn ${s}_start(batch: u32) -> ${s}_Place {
  return ${s}_batch(batch) + ${s}_Place(p.${s}_offset + p.${s}_start, ${", ".join("p.%s_origin%d" % (s, d) for d in range(side.bounds))});
}
#else
alias ${s}_Place = u32;
fn ${s}_element(at: u32) -> f32 { return ${s}_scalar(at); }
fn ${s}_start(batch: u32) -> u32 { return ${s}_batch(batch) + p.${s}_offset; }
#end
#end
#end

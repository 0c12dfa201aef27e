// Reads each of `sources` as float32. One is bound as runs of 1, 4 or 8 neighbouring elements, and
// a half type as pairs in words. `at` counts elements, and for a quad it is a multiple of four.
#for source in sources
#for s, run, half in [(source.name, source.run, source.half)]
fn ${s}_scalar(at: u32) -> f32 {
#if half
  let word = ${s}[at / ${max(run, 2)}u]${"[at %% %du / 2u]" % run if run > 1 else ""};
  return ${half}_decode((word >> (at % 2u * 16u)) & 0xffffu);
#else
  return ${s}[at / ${run}u]${"[at % 4u]" if run > 1 else ""};
#end
}
#if run == 4
fn ${s}_four(at: u32) -> vec4<f32> { return ${half + "_decode_quad" if half else ""}(${s}[at / 4u]); }
#end
#end
#end

// Loads this thread's share of the slices that start at `k`. Past the end they are zero. With
// `whole_slices` the only such slice is never used, and so it may hold anything.
#for side in sides
#for s in [side.name]
#for n in range(side.fetches)
#if not whole_slices
    ${s}_next${n} = ${"mat4x4<f32>()" if side.load == "block" else "vec4(0.0)"};
#end
    if (${"true" if whole_slices else "k + %s_k%d < k_end" % (s, n)}${" && %s_quad%d < %du" % (s, n, side.tile // 4) if side.load == "block" else ""}) {
      let inner = ${s}_inner(k + ${s}_k${n});
#if side.load == "vector"
      ${s}_next${n} = ${s}_four(${s}_at${n} + inner);
#elif side.load == "block"
      ${s}_next${n} = mat4x4(${", ".join("%s_four(%s_at%d_%d + inner)" % (s, s, n, e) for e in range(4))});
#else
      ${s}_next${n} = vec4(${", ".join("%s_element(%s_at%d_%d + inner)" % (s, s, n, e) for e in range(4))});
#end
    }
#end
#end
#end

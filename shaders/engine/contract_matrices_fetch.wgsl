// Loads this thread's cells of the slices that start at `k`. Past the end they are zero.
#for side in sides
#for s, run, half in [(side.name, side.source.run, side.source.half)]
#if side.packed
#for n in range(side.fetches)
#if side.along_k
    ${s}_next${n} = select(vec4(0u), ${s}_packed[${s}_at${n} + k / 8u], k + ${s}_cell * 8u < k_end);
#else
    ${s}_next${n} = select(vec4(0u), ${s}_packed[${s}_at + (k + ${n * threads // side.cells}u) * ${s}_pitch], k + ${s}_line + ${n * threads // side.cells}u < k_end);
#end
#end
#else
    {
#for n in range(per // run if side.along_k else side.fetches)
#if side.along_k
      let k${n} = k + ${s}_cell * ${per}u + ${n * run}u;
#else
      let k${n} = k + ${s}_line + ${n * threads // side.cells}u;
#end
      let inner${n} = ${s}_inner(k${n});
#end
#for n in range(side.fetches)
      {
#for e in range(per // run)
#for outer, inner in [(n, e) if side.along_k else (e, n)]
        let x${e} = ${s}_run(${s}_at${outer} + inner${inner}, k${inner} < k_end);
#end
#end
#for pieces in [["x%d" % e for e in range(per // run)]]
#if per == 8 and not half
#for low, high in [(", ".join(pieces[:4 // run]), ", ".join(pieces[4 // run:]))]
        ${s}_next${n} = f16_pack_eight(bitcast<vec4<f32>>(vec4(${low})) * ${side.scale(n, "low")}, bitcast<vec4<f32>>(vec4(${high})) * ${side.scale(n, "high")});
#end
#else
#for words in [", ".join("%s | (%s << 16u)" % pair for pair in zip(pieces[::2], pieces[1::2])) if half and run == 1 else ", ".join(pieces)]
#if per == 4 and half
        ${s}_next${n} = bitcast<vec4<u32>>(${half}_decode_quad(vec2(${words})));
#else
        ${s}_next${n} = vec4(${words});
#end
#end
#end
#end
      }
#end
    }
#end
#end
#end

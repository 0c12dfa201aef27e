// Puts some columns of the sums on the board, and multiplies each row there by its `ratio`.
#for r in range(lines // edge)
#for c in chunk
      subgroupMatrixStore<row_major>(&boards[subgroup], ${r * edge * pitch + (c - chunk[0]) * edge // 4}u, sum${r}_${c}, PITCH);
#end
#end
      workgroupBarrier();
#for quads in [len(chunk) * edge // 4 // sharers]
      for (var n = 0u; n < ${quads}u; n++) {
        let at = line * PITCH + part * ${quads}u + n;
        boards[subgroup][at] = bitcast<vec4<u32>>(bitcast<vec4<f32>>(boards[subgroup][at]) * ratio);
      }
#end
      workgroupBarrier();

// Loads this thread's share of the tile that starts at `next`.
#for n in range(fetches)
    cell${n} = tiles[tile_start + (next + (thread + ${n * threads}u) / ${span // 4}u) * TILE_PITCH + (thread + ${n * threads}u) % ${span // 4}u];
#end
#if notes
    if (thread < COLUMNS) {
      let column = next + thread;
      let note = tile_start + (column + 1u) * TILE_PITCH - 1u;
      let query = batch * p.columns + min(column, p.columns - 1u);
#for name, _, value in notes
      next_${name} = ${value};
#end
    }
#end

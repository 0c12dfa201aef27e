  let tile = p.first_group + group.x;
  let b_first = (tile % p.b_tiles) * ${sides[1].tile}u;
  let a_first = ((tile / p.b_tiles) % p.a_tiles) * ${sides[0].tile}u;
  let layer = tile / (p.a_tiles * p.b_tiles);
  let batch = layer % p.batches;
  let split = layer / p.batches;
  let k_first = split * p.chunk;
  let k_end = min(k_first + p.chunk, p.length);

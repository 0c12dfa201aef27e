fn put(base: u32, row: u32, column: u32, sums: vec4<f32>) {
  if (row >= p.a_count) { return; }
#if emit_width == 4
  if (column < p.b_count) { emit(base + out_row(row) + out_column(column), sums); }
#else
  for (var e = column; e < min(column + 4u, p.b_count); e++) {
    emit(base + out_row(row) + out_column(e), sums[e - column]);
  }
#end
}

// Parts of Fourier transforms. Angles are fractions of a turn, reduced in integers.

// exp(-2 pi i k / n), for k up to n.
fn root_of_unity(k: u32, n: u32) -> vec2<f32> {
  let quarters = u32(f32(k) * (4.0 / f32(n)) + 0.5);
  let angle = f32(i32(4u * k - quarters * n)) * f32_div(1.5707964, f32(n));
  return vec2(f32_sin_reduced(angle, i32(quarters) + 1), f32_sin_reduced(angle, i32(quarters) + 2));
}

// exp(-pi i k^2 / n), for k below n. The square outgrows 32 bits, so it is built up modulo 2n.
fn chirp(k: u32, n: u32) -> vec2<f32> {
  var square = 0u;
  for (var bit = 32u - countLeadingZeros(k); bit > 0u; bit--) {
    square = (2u * square + ((k >> (bit - 1u)) & 1u) * k) % (2u * n);
  }
  return root_of_unity(square, 2u * n);
}

// Twice term k of the transform of 2n real numbers, from terms k and n - k of the transform of their
// n pairs. On conjugates, it also leads back.
fn untangle(term: vec2<f32>, opposite: vec2<f32>, k: u32, n: u32) -> vec2<f32> {
  let mirrored = c64_conj(opposite);
  return term + mirrored - c64_times_i(c64_mul(root_of_unity(k, 2u * n), term - mirrored));
}

// The linear solves of an implicit step, for a system whose matrix fits in one thread.
var<private> factors: array<State, ${size}>;
var<private> pivots: array<i32, ${size}>;

// LU decomposition of (M / gamma - h J), with row pivoting.
fn factorize(t: f32, h: f32, y: State) -> State {
  let slopes = jacobian(t, y);
  var rate: State;
  #for i in states
  #for j in states
  factors[${i}][${j}] = ${text(mass[i].get(j, 0.0) / method.rosenbrock.gamma)} - h * usable(slopes[${j * size + i}]);
  #end
  rate[${i}] = usable(slopes[${size * size + i}]);
  #end
  for (var k = 0; k < ${size}; k++) {
    var best = k;
    for (var i = k + 1; i < ${size}; i++) {
      if (abs(factors[i][k]) > abs(factors[best][k])) { best = i; }
    }
    pivots[k] = best;
    for (var j = k; j < ${size}; j++) {
      let held = factors[best][j];
      factors[best][j] = factors[k][j];
      factors[k][j] = held;
    }
    for (var i = k + 1; i < ${size}; i++) {
      let ratio = factors[i][k] / factors[k][k];
      factors[i][k] = ratio;
      if (ratio != 0.0) {
        for (var j = k + 1; j < ${size}; j++) { factors[i][j] -= ratio * factors[k][j]; }
      }
    }
  }
  return rate;
}

fn substitute(right: State) -> State {
  var x = right;
  for (var k = 0; k < ${size}; k++) {
    let held = x[pivots[k]];
    x[pivots[k]] = x[k];
    x[k] = held;
    for (var i = k + 1; i < ${size}; i++) { x[i] -= factors[i][k] * held; }
  }
  for (var i = ${size - 1}; i >= 0; i--) {
    for (var j = i + 1; j < ${size}; j++) { x[i] -= factors[i][j] * x[j]; }
    x[i] /= factors[i][i];
  }
  return x;
}

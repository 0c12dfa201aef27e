// The linear solves of an implicit step, with the matrix in the trajectory's record. Its rows are
// padded with zeros to whole runs, and a run is unrolled to keep the loops' turns few.
const WIDTH = ${-(-size // run) * run};
alias Row = array<f32, WIDTH>;

// The row of the matrix that stands in each place after pivoting.
var<private> order: array<i32, ${size}>;

fn slot(i: i32, j: i32) -> u32 { return at(${factor_row}u + u32(i * WIDTH + j)); }
fn entry(i: i32, j: i32) -> f32 { return bitcast<f32>(records[slot(i, j)]); }
fn set_entry(i: i32, j: i32, value: f32) { records[slot(i, j)] = bitcast<u32>(value); }

// LU decomposition of (M / gamma - h J), with row pivoting.
fn factorize(t: f32, h: f32, y: State) -> State {
  var slopes = State();
  for (column = 0; column <= ${size}; column++) {
    slopes = tangent(t, y);
    for (var i = 0; i < ${size}; i++) {
      slopes[i] = usable(slopes[i]);
      if (column < ${size}) { set_entry(i, column, -h * slopes[i]); }
    }
  }
  for (var i = 0; i < ${size}; i++) {
    order[i] = i;
    for (var j = ${size}; j < WIDTH; j++) { set_entry(i, j, 0.0); }
  }
  #for i in states
  #for j, value in mass[i].items()
  set_entry(${i}, ${j}, entry(${i}, ${j}) + ${text(value / method.rosenbrock.gamma)});
  #end
  #end
  for (var k = 0; k < ${size}; k++) {
    var best = k;
    var pivot = entry(order[k], k);
    for (var i = k + 1; i < ${size}; i++) {
      let other = entry(order[i], k);
      if (abs(other) > abs(pivot)) { best = i; pivot = other; }
    }
    let chosen = order[best];
    order[best] = order[k];
    order[k] = chosen;
    var rest = Row();
    for (var j = k + 1; j < ${size}; j++) { rest[j] = entry(chosen, j); }
    for (var i = k + 1; i < ${size}; i++) {
      let row = order[i];
      let ratio = entry(row, k) / pivot;
      if (ratio == 0.0) { continue; }
      set_entry(row, k, ratio);
      for (var j = k - k % ${run}; j < WIDTH; j += ${run}) {
        #for n in range(run)
        set_entry(row, j + ${n}, entry(row, j + ${n}) - ratio * rest[j + ${n}]);
        #end
      }
    }
  }
  return slopes;
}

// `x` is zero where it is not known yet, so a run may reach past the diagonal.
fn known_part(row: i32, x: ptr<function, Row>, start: i32, end: i32) -> f32 {
  var total = 0.0;
  for (var j = start - start % ${run}; j < end; j += ${run}) {
    total += ${" + ".join("entry(row, j + %d) * (*x)[j + %d]" % (n, n) for n in range(run))};
  }
  return total;
}

fn substitute(given: State) -> State {
  var right = given;
  var half = Row();
  var x = Row();
  for (var i = 0; i < ${size}; i++) { half[i] = right[order[i]] - known_part(order[i], &half, 0, i); }
  for (var i = ${size - 1}; i >= 0; i--) {
    x[i] = (half[i] - known_part(order[i], &x, i, ${size})) / entry(order[i], i);
    right[i] = x[i];
  }
  return right;
}

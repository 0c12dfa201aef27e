// One pass of a Stockham transform along the middle dimension of [outer, p.length, p.inner]. It joins
// `p.span` transforms of length `p.done`, by a transform of that many points: a line. A workgroup
// holds `p.lines` lines, and takes them through stages of small radices in the same way.
// An inverse transform is the forward one between two conjugations.

var<workgroup> held: array<vec2<f32>, ${2 * room}>;

// `side` is 0 or `room`, and each stage writes to the other. The low bits are mixed to spread
// strided accesses over the memory's banks.
fn slot(side: u32, line: u32, point: u32) -> u32 {
  let place = point * p.lines + line;
  return side + (place ^ ((place >> 4u) & 15u));
}

// A thread's line and its place in that line's team. Neighbouring threads touch neighbouring memory.
fn seat(thread: u32, across: bool) -> vec2<u32> {
  let team = ${threads}u / p.lines;
  return select(vec2(thread / team, thread & (team - 1u)), vec2(thread & (p.lines - 1u), thread / p.lines), across);
}

// A line's outer index, its place along the transformed dimension, and its inner index.
fn locate(line: u32) -> vec3<u32> {
  let row = line / p.inner;
  let count = p.length / p.span;
  return vec3(row / count, row % count, line - row * p.inner);
}

fn load(start: u32, place: u32) -> vec2<f32> {
  let mirror = vec2(1.0, p.conjugate_before);
#if source == "real"
  let even = start + 2u * place * p.stride;
  return vec2(x[even], x[even + p.stride]);
#elif source == "half"
  var term = x[start + place * p.stride] * mirror;
  var opposite = x[start + (p.length - place) * p.stride] * mirror;
  if (place == 0u) {
    term.y = 0.0;
    opposite.y = 0.0;
  }
  return untangle(term, opposite, place, p.length);
#else
  return x[start + place * p.stride] * mirror;
#end
}

#for radix, lines in butterflies
fn stage${radix}(own: vec2<u32>, side: u32, done: u32) {
  let count = p.span / ${radix}u;
  for (var first = own.y; first < count; first += ${threads}u / p.lines) {
    let k = first % done;
    var v = array<vec2<f32>, ${radix}>();
    for (var n = 0u; n < ${radix}u; n++) {
      v[n] = held[slot(side, own.x, first + n * count)];
      if (n > 0u && done > 1u) { v[n] = c64_mul(v[n], root_of_unity(n * k, ${radix}u * done)); }
    }
#for line in lines
    ${line}
#end
    let start = (first - k) * ${radix}u + k;
#for n in range(radix)
    held[slot(${room}u - side, own.x, start + ${n}u * done)] = y${n};
#end
  }
}
#end

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
  let first_line = (p.first_group + group.x) * p.lines;
  let team = ${threads}u / p.lines;
  let reader = seat(thread, p.reads_across != 0u);
  if (first_line + reader.x < p.all_lines) {
    let line = locate(first_line + reader.x);
    let start = p.x_offset + line.x * p.outer_stride + line.z * p.inner_stride;
    for (var point = reader.y; point < p.span; point += team) {
      var value = load(start, line.y + point * (p.length / p.span));
      if (p.done > 1u) { value = c64_mul(value, root_of_unity(line.y % p.done * point, p.done * p.span)); }
      held[slot(0u, reader.x, point)] = value;
    }
  }
  workgroupBarrier();

  let worker = seat(thread, true);
  var side = 0u;
  var done = 1u;
#for radix, _ in butterflies
  for (var left = p.stages${radix}; left > 0u; left--) {
    if (first_line + worker.x < p.all_lines) { stage${radix}(worker, side, done); }
    side = ${room}u - side;
    done *= ${radix}u;
    workgroupBarrier();
  }
#end

  let writer = seat(thread, p.inner * p.done > 1u);
  if (first_line + writer.x >= p.all_lines) { return; }
  let line = locate(first_line + writer.x);
  let factor = vec2(p.scale, p.scale * p.conjugate_after);
#if result == "half"
  for (var k = writer.y; k <= p.span; k += team) {
    let term = held[slot(side, writer.x, select(k, 0u, k == p.span))];
    let opposite = held[slot(side, writer.x, select(p.span - k, 0u, k == 0u))];
    let value = untangle(term, opposite, k, p.span) * (0.5 * factor);
    out[(line.x * (p.span + 1u) + k) * p.inner + line.z] = vec2(value.x, select(value.y, 0.0, k % p.span == 0u));
  }
#else
  let k = line.y % p.done;
  let start = line.x * p.length + (line.y - k) * p.span + k;
  for (var point = writer.y; point < p.span; point += team) {
    let value = held[slot(side, writer.x, point)] * factor;
    let place = start + point * p.done;
#if result == "real"
    out[2u * place * p.inner + line.z] = value.x;
    out[(2u * place + 1u) * p.inner + line.z] = value.y;
#else
    out[place * p.inner + line.z] = value;
#end
  }
#end
}

// A kernel that can fail declares `var<storage, read_write> fault: array<atomic<u32>, 4>` as its
// last binding. The first fault is kept, and Python raises it at the next wait.

fn report_fault(kind: u32, value: vec2<u32>, size: u32) {
  // The lowest bit claims the record, so that the kind and the value come from one thread.
  if (atomicLoad(&fault[0]) == 0u && atomicOr(&fault[0], 1u) == 0u) {
    atomicOr(&fault[0], kind << 1u);
    atomicStore(&fault[1], value.x);
    atomicStore(&fault[2], value.y);
    atomicStore(&fault[3], size);
  }
}

// With `wrap`, a negative index counts from the end. A bad index gives 0, which is safe to use.
fn checked_index(index: vec2<u32>, size: u32, wrap: bool) -> u32 {
  let negative = wrap && index.y == 0xffffffffu && index.x >= 0x80000000u;
  let position = select(index.x, index.x + size, negative);
  if ((index.y != 0u && !negative) || position >= size) {
    report_fault(1u, index, size);
    return 0u;
  }
  return position;
}

// `kind` is a code from _gpu/faults.py.
fn fault_if(failed: i32, kind: u32, value: vec2<u32>) -> i32 {
  if (failed != 0) { report_fault(kind, value, 0u); }
  return failed;
}

fn check_divisor(is_zero: bool) {
  if (is_zero) { report_fault(2u, vec2<u32>(), 0u); }
}

fn i32_divisor(value: i32) -> i32 {
  check_divisor(value == 0);
  return value;
}

fn i64_divisor(value: vec2<u32>) -> vec2<u32> {
  check_divisor(!i64_nonzero(value));
  return value;
}

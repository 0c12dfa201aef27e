;; Added to NumPy's extension module by numpy_wheel.py, after wide_integers.wat.

;; Fills `out` if both are plain contiguous arrays of one type and shape, and it may be written.
(func $has_copied (param $result i32) (param $out i32) (param $class i32) (result i32)
  (local $at i32)
  (block $unlike
    (br_if $unlike (i32.ne (i32.load offset=4 (local.get $result)) (local.get $class)))
    (br_if $unlike (i32.ne (i32.load offset=4 (local.get $out)) (local.get $class)))
    (br_if $unlike (i32.ne (i32.load offset=28 (local.get $result)) (i32.load offset=28 (local.get $out))))
    (br_if $unlike (i32.ne (i32.load offset=12 (local.get $result)) (i32.load offset=12 (local.get $out))))
    ;; Flag 1 is for C's order, 0x100 for aligned and 0x400 for writeable.
    (br_if $unlike (i32.eqz (i32.and (i32.load offset=32 (local.get $result)) (i32.const 1))))
    (br_if $unlike (i32.ne (i32.and (i32.load offset=32 (local.get $out)) (i32.const 0x501)) (i32.const 0x501)))
    (local.set $at (i32.shl (i32.load offset=12 (local.get $out)) (i32.const 2)))
    (loop $axes
      (local.set $at (i32.sub (local.get $at) (i32.const 4)))
      (i32.load (i32.add (i32.load offset=16 (local.get $result)) (local.get $at)))
      (br_if $unlike (i32.ne (i32.load (i32.add (i32.load offset=16 (local.get $out)) (local.get $at)))))
      (br_if $axes (local.get $at)))
    ;; Type 11 has 4 bytes, and type 12 has 8.
    (memory.copy (i32.load offset=8 (local.get $out)) (i32.load offset=8 (local.get $result))
      (i32.shl (call $size (local.get $out))
               (i32.sub (i32.load offset=16 (i32.load offset=28 (local.get $out))) (i32.const 9))))
    (return (i32.const 1)))
  (i32.const 0))

;; `dot`, `inner` and `tensordot` end here. With at most a matrix on the right they equal `@`, whose
;; loop for floats is tablab's own.
(func $matrix_product (param $a i32) (param $b i32) (param $out i32) (param $name i32) (result i32)
  (local $class i32) (local $type i32) (local $other i32) (local $result i32)
  (local.set $class (i32.add (global.get $__memory_base) (i32.const 381940)))
  (block $as_it_was
    (br_if $as_it_was (i32.ne (i32.load offset=4 (local.get $a)) (local.get $class)))
    (br_if $as_it_was (i32.ne (i32.load offset=4 (local.get $b)) (local.get $class)))
    (br_if $as_it_was (i32.eqz (i32.load offset=12 (local.get $a))))
    (br_if $as_it_was (i32.gt_u (i32.sub (i32.load offset=12 (local.get $b)) (i32.const 1)) (i32.const 1)))
    ;; Types 11 and 12 are float32 and float64, and all integers come before them.
    (local.set $type (i32.load offset=16 (i32.load offset=28 (local.get $a))))
    (local.set $other (i32.load offset=16 (i32.load offset=28 (local.get $b))))
    (select (local.get $type) (local.get $other) (i32.gt_u (local.get $type) (local.get $other)))
    (br_if $as_it_was (i32.gt_u (i32.sub (i32.const 11)) (i32.const 1)))
    ;; A mismatch keeps its usual message, and a small product its lower overhead.
    (i32.add (i32.load offset=16 (local.get $a)) (i32.shl (i32.load offset=12 (local.get $a)) (i32.const 2)))
    (i32.load (i32.sub (i32.const 4)))
    (br_if $as_it_was (i32.ne (i32.load (i32.load offset=16 (local.get $b)))))
    (br_if $as_it_was (i32.lt_u (i32.add (call $size (local.get $a)) (call $size (local.get $b))) (i32.const 1024)))
    ;; The class's nb_matrix_multiply, whose signature is the module's type 1.
    (local.set $result
      (call_indirect (type 1) (local.get $a) (local.get $b)
        (i32.load offset=136 (i32.load offset=48 (local.get $class)))))
    (if (i32.or (i32.eqz (local.get $out)) (i32.eqz (local.get $result)))
      (then (return (local.get $result))))
    (call $has_copied (local.get $result) (local.get $out) (local.get $class))
    (call $Py_DecRef (local.get $result))
    (br_if $as_it_was (i32.eqz))
    ;; The caller gets a new reference.
    (i32.store (local.get $out) (i32.add (i32.load (local.get $out)) (i32.const 1)))
    (return (local.get $out)))
  (call $original (local.get $a) (local.get $b) (local.get $out) (local.get $name)))

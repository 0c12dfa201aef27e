;; Added to NumPy's extension module by numpy_wheel.py, after wide_integers.wat.

;; `dot`, `inner` and `tensordot` end here. With at most a matrix on the right they equal `@`, whose
;; loop for floats is tablab's own.
(func $matrix_product (param $a i32) (param $b i32) (param $out i32) (param $name i32) (result i32)
  (local $class i32) (local $type i32) (local $other i32)
  (local.set $class (i32.add (global.get $__memory_base) (i32.const 381940)))
  (block $as_it_was
    (br_if $as_it_was (local.get $out))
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
    (return
      (call_indirect (type 1) (local.get $a) (local.get $b)
        (i32.load offset=136 (i32.load offset=48 (local.get $class))))))
  (call $original (local.get $a) (local.get $b) (local.get $out) (local.get $name)))

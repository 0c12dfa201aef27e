;; Added to NumPy's extension module by numpy_wheel.py. Type 7 is NumPy's 32-bit index type, and
;; type 9 is int64. Offsets of fields:
;;   any object  references 0, type 4        a tuple  length 8, items 16
;;   an array    data 8, ndim 12, shape 16, strides 20, dtype 28
;;   a dtype     scalar type 8, byte order 14, number 16
;;   a scalar    value 8

;; The table of tablab/_kernel/integers.py, and its last answer.
(global $widths (mut i32) (i32.const 0))
(global $last_file (mut i32) (i32.const 0))
(global $last_width (mut i32) (i32.const 0))

;; Only NumPy's own tests had a use for this function. It now takes that table.
(func $_set_numpy_warn_if_no_mem_policy (param $module i32) (param $widths i32) (result i32)
  (global.set $widths (call $Py_NewRef (local.get $widths)))
  (call $Py_NewRef (global.get $_Py_NoneStruct)))

(func $Py_NewRef (param $object i32) (result i32)
  ;; A count from 2**30 up marks an immortal object.
  (if (i32.lt_u (i32.load (local.get $object)) (i32.const 0x40000000))
    (then (i32.store (local.get $object) (i32.add (i32.load (local.get $object)) (i32.const 1)))))
  (local.get $object))

;; The table's width for the nearest Python frame that has one. A frame has its code at 0, its
;; caller at 4, and at 38 its owner, which from 3 up marks an entry from C.
(func $callers_width (result i32)
  (local $frame i32) (local $width i32)
  (if (global.get $widths)
    (then (local.set $frame (i32.load offset=52 (call $PyThreadState_Get)))))
  (loop $next
    (if (i32.eqz (local.get $frame)) (then (return (i32.const 2))))
    (if (i32.lt_u (i32.load8_u offset=38 (local.get $frame)) (i32.const 3))
      (then
        (local.set $width
          (call $width_of (i32.load offset=80 (i32.and (i32.load (local.get $frame)) (i32.const -2)))))
        (if (i32.ge_s (local.get $width) (i32.const 0)) (then (return (local.get $width))))))
    (local.set $frame (i32.load offset=4 (local.get $frame)))
    (br $next))
  (unreachable))

(func $width_of (param $file i32) (result i32)
  (local $width i32)
  (if (i32.ne (local.get $file) (global.get $last_file))
    (then
      ;; A small integer, which needs no release.
      (local.set $width (call $PyObject_GetItem (global.get $widths) (local.get $file)))
      (if (i32.eqz (local.get $width)) (then (call $PyErr_Clear) (return (i32.const 2))))
      (call $Py_DecRef (global.get $last_file))
      (global.set $last_file (call $Py_NewRef (local.get $file)))
      (global.set $last_width (call $PyLong_AsLong (local.get $width)))))
  (global.get $last_width))

;; The default integer, in a place where callers of this width or more get int64.
(func $integer (param $least_width i32) (result i32)
  (select (i32.const 9) (i32.const 7) (i32.ge_s (call $callers_width) (local.get $least_width))))

;; Where the class of the dtype that sums a given type is kept, or 0 to leave the choice to NumPy.
;; Unsigned types have even numbers.
(func $accumulator (param $type i32) (result i32)
  (if (i32.eqz (call $callers_width)) (then (return (i32.const 0))))
  (select (i32.const 9) (i32.const 10)
    (i32.or (i32.eqz (local.get $type)) (i32.and (local.get $type) (i32.const 1))))
  (i32.add (call $PyArray_DescrFromType) (i32.const 4)))

(func $is_native (param $dtype i32) (param $type i32) (result i32)
  (i32.and (i32.eq (i32.load offset=16 (local.get $dtype)) (local.get $type))
    (i32.ne (i32.load8_u offset=14 (local.get $dtype)) (i32.const 0x3e (; > ;)))))

(func $holds (param $array i32) (param $type i32) (result i32)
  (call $is_native (i32.load offset=28 (local.get $array)) (local.get $type)))

;; A copy of an index array as int64, or the reverse. A value that does not fit is an IndexError.
(func $converted (param $array i32) (param $type i32) (result i32)
  (local $result i32) (local $from i32) (local $to i32) (local $step i32) (local $left i32)
  (local $value i64)
  (if (i32.eq (i32.load offset=12 (local.get $array)) (i32.const 1))
    (then
      (drop (call $Py_NewRef (local.get $array)))
      (local.set $step (i32.load (i32.load offset=20 (local.get $array)))))
    (else
      ;; Flag 1 asks for C order.
      (local.set $array (call $PyArray_FromArray (local.get $array) (i32.const 0) (i32.const 1)))
      (if (i32.eqz (local.get $array)) (then (return (i32.const 0))))
      (local.set $step
        (select (i32.const 4) (i32.const 8) (i32.eq (local.get $type) (i32.const 9))))))
  (local.set $result
    (call $PyArray_NewFromDescr
      (i32.load offset=4 (local.get $array)) (call $PyArray_DescrFromType (local.get $type))
      (i32.load offset=12 (local.get $array)) (i32.load offset=16 (local.get $array))
      (i32.const 0) (i32.const 0) (i32.const 0) (local.get $array)))
  (block $done
    (br_if $done (i32.eqz (local.get $result)))
    (local.set $from (i32.load offset=8 (local.get $array)))
    (local.set $to (i32.load offset=8 (local.get $result)))
    (local.set $left (call $size (local.get $array)))
    (loop $next
      (br_if $done (i32.eqz (local.get $left)))
      (if (i32.eq (local.get $type) (i32.const 9))
        (then
          (i64.store (local.get $to) (i64.load32_s (local.get $from)))
          (local.set $to (i32.add (local.get $to) (i32.const 8))))
        (else
          (local.set $value (i64.load (local.get $from)))
          (if (i64.ne (local.get $value) (i64.extend32_s (local.get $value)))
            (then
              (call $Py_DecRef (local.get $result))
              (local.set $result (call $refuse_index (local.get $value)))
              (br $done)))
          (i64.store32 (local.get $to) (local.get $value))
          (local.set $to (i32.add (local.get $to) (i32.const 4)))))
      (local.set $from (i32.add (local.get $from) (local.get $step)))
      (local.set $left (i32.sub (local.get $left) (i32.const 1)))
      (br $next)))
  (call $Py_DecRef (local.get $array))
  (local.get $result))

(func $size (param $array i32) (result i32)
  (local $axis i32) (local $size i32)
  (local.set $size (i32.const 1))
  (loop $next
    (if (i32.lt_u (local.get $axis) (i32.load offset=12 (local.get $array)))
      (then
        (i32.add (i32.load offset=16 (local.get $array)) (i32.shl (local.get $axis) (i32.const 2)))
        (local.set $size (i32.mul (i32.load) (local.get $size)))
        (local.set $axis (i32.add (local.get $axis) (i32.const 1)))
        (br $next))))
  (local.get $size))

;; Raises Python's own error for an index that is too large, and gives NULL.
(func $refuse_index (param $value i64) (result i32)
  (local $number i32)
  (if (local.tee $number (call $PyLong_FromLongLong (local.get $value)))
    (then
      (drop (call $PyNumber_AsSsize_t (local.get $number) (i32.load (global.get $PyExc_IndexError))))
      (call $Py_DecRef (local.get $number))))
  (i32.const 0))

;; C code asks here for an array of indices, and would refuse int64 or wrap it around.
(func $PyArray_FromArray (param $array i32) (param $dtype i32) (param $flags i32) (result i32)
  (local $result i32)
  (block $as_it_was
    (br_if $as_it_was (i32.eqz (local.get $dtype)))
    (br_if $as_it_was (i32.eqz (call $is_native (local.get $dtype) (i32.const 7))))
    (br_if $as_it_was (i32.eqz (call $holds (local.get $array) (i32.const 9))))
    ;; Flag 0x10 forces the cast, as `np.array(x, np.int32)` does. 0x2000 marks an `out`.
    (if (i32.and (local.get $flags) (i32.const 0x2010))
      (then
        (local.set $flags (i32.or (local.get $flags) (i32.const 0x10)))
        (br $as_it_was)))
    (if (local.tee $array (call $converted (local.get $array) (i32.const 7)))
      (then
        (local.set $result (call $original (local.get $array) (local.get $dtype) (local.get $flags)))
        (call $Py_DecRef (local.get $array)))
      (else (call $Py_DecRef (local.get $dtype))))
    (return (local.get $result)))
  (call $original (local.get $array) (local.get $dtype) (local.get $flags)))

;; Parses a subscript into `count` parts of 12 bytes: an object at 0, and at 8 its kind, which is 16
;; for an array of integers. The fast ways to index need that array in the index type.
(func $prepare_index
  (param i32 i32 i32) (param $parts i32) (param $count i32) (param i32 i32 i32 i32) (result i32)
  (local $kinds i32) (local $part i32) (local $end i32) (local $array i32)
  (local.set $kinds
    (call $original
      (local.get 0) (local.get 1) (local.get 2) (local.get $parts) (local.get $count)
      (local.get 5) (local.get 6) (local.get 7) (local.get 8)))
  (if (i32.lt_s (local.get $kinds) (i32.const 16)) (then (return (local.get $kinds))))
  (local.set $part (local.get $parts))
  (local.set $end (i32.add (local.get $parts) (i32.mul (i32.load (local.get $count)) (i32.const 12))))
  (block $failed
    (loop $next
      (if (i32.eq (local.get $part) (local.get $end)) (then (return (local.get $kinds))))
      (if (i32.eq (i32.load offset=8 (local.get $part)) (i32.const 16))
        (then
          (if (call $holds (local.tee $array (i32.load (local.get $part))) (i32.const 9))
            (then
              (i32.store (local.get $part) (call $converted (local.get $array) (i32.const 7)))
              (call $Py_DecRef (local.get $array))
              (br_if $failed (i32.eqz (i32.load (local.get $part))))))))
      (local.set $part (i32.add (local.get $part) (i32.const 12)))
      (br $next)))
  (loop $next
    (call $Py_DecRef (i32.load (local.get $parts)))
    (br_if $next
      (i32.ne (local.tee $parts (i32.add (local.get $parts) (i32.const 12))) (local.get $end))))
  (i32.const -1))

;; Takes a result in the index type, or a tuple of them, and gives it as its caller should see it.
(func $for_caller (param $result i32) (result i32)
  (local $item i32) (local $end i32)
  (if (i32.eqz (local.get $result)) (then (return (i32.const 0))))
  (if (i32.lt_s (call $callers_width) (i32.const 2)) (then (return (local.get $result))))
  (if (i32.ne (i32.load offset=4 (local.get $result)) (global.get $PyTuple_Type))
    (then (return (call $widened (local.get $result)))))
  (local.set $item (local.get $result))
  (local.set $end
    (i32.add (local.get $item) (i32.shl (i32.load offset=8 (local.get $result)) (i32.const 2))))
  (loop $next
    (if (i32.eq (local.get $item) (local.get $end)) (then (return (local.get $result))))
    (i32.store offset=16 (local.get $item) (call $widened (i32.load offset=16 (local.get $item))))
    (i32.load offset=16 (local.get $item))
    (local.set $item (i32.add (local.get $item) (i32.const 4)))
    (br_if $next))
  (call $Py_DecRef (local.get $result))
  (i32.const 0))

(func $widened (param $result i32) (result i32)
  (local $wide i32)
  (if (i32.eq (i32.load offset=4 (local.get $result))
        (i32.load offset=8 (call $PyArray_DescrFromType (i32.const 7))))
    (then
      (local.set $wide
        (call $PyArray_Scalar
          (local.get $result) (call $PyArray_DescrFromType (i32.const 9)) (i32.const 0)))
      (if (local.get $wide)
        (then (i64.store offset=8 (local.get $wide) (i64.load32_s offset=8 (local.get $result))))))
    (else
      (block $fresh_indices
        ;; An array with another owner is the caller's `out`. ndarray's class lies at 381940.
        (if (i32.and (i32.eq (i32.load (local.get $result)) (i32.const 1))
              (call $PyType_IsSubtype (i32.load offset=4 (local.get $result))
                (i32.add (global.get $__memory_base) (i32.const 381940))))
          (then (br_if $fresh_indices (call $holds (local.get $result) (i32.const 7)))))
        (return (local.get $result)))
      (local.set $wide (call $converted (local.get $result) (i32.const 9)))))
  (call $Py_DecRef (local.get $result))
  (local.get $wide))

;; `where` gives indices when it has one argument.
(func $where (param $self i32) (param $arguments i32) (param $count i32) (result i32)
  (local $result i32)
  (local.set $result (call $original (local.get $self) (local.get $arguments) (local.get $count)))
  (if (result i32) (i32.eq (local.get $count) (i32.const 1))
    (then (call $for_caller (local.get $result)))
    (else (local.get $result))))

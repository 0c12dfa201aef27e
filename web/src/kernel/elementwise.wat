;; Applies a function that tablab/_engine/simd has made, for dense vectors, to any float32 values.
(module
  (import "python" "memory" (memory 0))
  (import "python" "scratch" (global $scratch i32))  ;; 4,096 bytes
  (import "formula" "run" (func $run (param i32 i32 i32)))
  ;; NumPy's own loop takes a call that has a larger value.
  (import "formula" "largest" (global $largest f32))
  (import "python" "original" (func $original (param i32 i32 i32 i32)))

  (func $copy (param $from i32) (param $from_step i32) (param $to i32) (param $to_step i32)
              (param $count i32)
    (loop $values
      (i32.store (local.get $to) (i32.load (local.get $from)))
      (local.set $from (i32.add (local.get $from) (local.get $from_step)))
      (local.set $to (i32.add (local.get $to) (local.get $to_step)))
      (br_if $values (local.tee $count (i32.sub (local.get $count) (i32.const 1))))))

  ;; It goes in parts, since a browser moves to optimised code only between calls.
  (func $map (param $from i32) (param $from_step i32) (param $to i32)
             (param $to_step i32) (param $count i32)
    (local $part i32) (local $bytes i32)
    (loop $parts
      (if (i32.eqz (local.get $count)) (then (return)))
      (local.set $part
        (select (local.get $count) (i32.const 1024) (i32.lt_u (local.get $count) (i32.const 1024))))
      (local.set $bytes
        (i32.and (i32.add (i32.shl (local.get $part) (i32.const 2)) (i32.const 15)) (i32.const -16)))
      (if (i32.or (i32.and (local.get $part) (i32.const 3))
            (i32.or (i32.ne (local.get $from_step) (i32.const 4))
                    (i32.ne (local.get $to_step) (i32.const 4))))
        (then
          (call $copy (local.get $from) (local.get $from_step) (global.get $scratch) (i32.const 4)
                      (local.get $part))
          (call $run (global.get $scratch) (global.get $scratch)
                     (i32.add (global.get $scratch) (local.get $bytes)))
          (call $copy (global.get $scratch) (i32.const 4) (local.get $to) (local.get $to_step)
                      (local.get $part)))
        (else
          (call $run (local.get $from) (local.get $to) (i32.add (local.get $from) (local.get $bytes)))))
      (local.set $from (i32.add (local.get $from) (i32.mul (local.get $part) (local.get $from_step))))
      (local.set $to (i32.add (local.get $to) (i32.mul (local.get $part) (local.get $to_step))))
      (local.set $count (i32.sub (local.get $count) (local.get $part)))
      (br $parts)))

  (func $has_larger (param $from i32) (param $step i32) (param $count i32) (result i32)
    (if (f32.eq (global.get $largest) (f32.const inf)) (then (return (i32.const 0))))
    (loop $values
      (if (i32.eqz (local.get $count)) (then (return (i32.const 0))))
      (local.set $count (i32.sub (local.get $count) (i32.const 1)))
      (f32.abs (f32.load (local.get $from)))
      (local.set $from (i32.add (local.get $from) (local.get $step)))
      (br_if $values (f32.le (global.get $largest))))
    (i32.const 1))

  ;; NumPy passes lists: of the two addresses, of the count, and of the two steps.
  (func (export "loop") (param $addresses i32) (param $sizes i32) (param $steps i32) (param $data i32)
    (if (call $has_larger (i32.load (local.get $addresses)) (i32.load (local.get $steps))
                          (i32.load (local.get $sizes)))
      (then
        (call $original (local.get $addresses) (local.get $sizes) (local.get $steps) (local.get $data)))
      (else
        (call $map (i32.load (local.get $addresses)) (i32.load (local.get $steps))
                   (i32.load offset=4 (local.get $addresses)) (i32.load offset=4 (local.get $steps))
                   (i32.load (local.get $sizes)))))))

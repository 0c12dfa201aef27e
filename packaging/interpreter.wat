;; Added to Pyodide by interpreter.py.

;; The checks that are in progress, outermost first. Each has 8 bytes: where the linear stack was,
;; and the estimate for the browser's stack up to there. `$innermost` is 0 until the guard is set.
(global $innermost (mut i32) (i32.const 0))
(global $budget (mut i32) (i32.const 0))
(global $freeing_depth (mut i32) (i32.const 0))

;; For tablab/_kernel/recursion.py. The list has room for 2 MiB of the cheapest levels.
(func $set_stack_budget (export "set_stack_budget") (param $bytes i32)
  (global.set $budget
    (select (local.get $bytes) (i32.const 0x200000) (i32.lt_u (local.get $bytes) (i32.const 0x200000))))
  (if (i32.and (i32.eqz (global.get $innermost)) (i32.ne (local.get $bytes) (i32.const 0)))
    (then
      (global.set $innermost (call $malloc (i32.const 0x20000)))
      (i64.store (global.get $innermost) (i64.const 0xffffffff)))))

;; Stands for each read of a thread's limit for the linear stack. Once the budget is spent, it gives
;; a limit that has just been passed, and Python raises RecursionError.
(func $stack_limit (param $thread i32) (param $cost i32) (param $own_frame i32) (result i32)
  (local $outer i32) (local $here i32) (local $surplus i32)
  (block $uncounted
    ;; The same instruction also reads a field of other structures. 4001116 holds the thread.
    (br_if $uncounted (i32.ne (local.get $thread) (i32.load (i32.const 4001116))))
    (br_if $uncounted (i32.eqz (local.tee $outer (global.get $innermost))))
    (local.set $here (global.get $__stack_pointer))
    ;; Python does not tell when a level ends, but one that overlaps this frame has.
    (loop $ended
      (if (i32.lt_u (i32.load (local.get $outer)) (i32.add (local.get $here) (local.get $own_frame)))
        (then (local.set $outer (i32.sub (local.get $outer) (i32.const 8))) (br $ended))))
    (global.set $innermost (local.get $outer))
    ;; Much linear stack since the last check is a sign of more C functions, as in a sort.
    (local.set $surplus (i32.sub (i32.load (local.get $outer)) (local.get $here)))
    (if (i32.gt_u (local.get $surplus) (i32.const 600))
      (then (local.set $cost (i32.add (local.get $cost) (i32.const 950)))))
    (local.set $cost (i32.add (local.get $cost) (i32.load offset=4 (local.get $outer))))
    (if (i32.gt_u (local.get $cost) (global.get $budget))
      (then (return (i32.add (local.get $here) (i32.const 1024)))))
    ;; A level with a frame lies just above, or a callee that has no frame would end it.
    (i32.store offset=8 (local.get $outer)
      (i32.add (local.get $here) (i32.gt_u (local.get $own_frame) (i32.const 1))))
    (i32.store offset=12 (local.get $outer) (local.get $cost))
    (global.set $innermost (i32.add (local.get $outer) (i32.const 8))))
  (i32.load offset=712 (local.get $thread)))

(func $_Py_Dealloc (param $object i32)
  (global.set $freeing_depth (i32.add (global.get $freeing_depth) (i32.const 1)))
  (call $original (local.get $object))
  (global.set $freeing_depth (i32.sub (global.get $freeing_depth) (i32.const 1))))

;; Python puts off freeing an object when less than 16 KiB of stack are left, and catches up where
;; there are 32. Here that happens at depths of 40 and 20.
(func $limit_for_freeing (result i32)
  (i32.sub (global.get $__stack_pointer)
    (i32.mul (i32.sub (i32.const 60) (global.get $freeing_depth)) (i32.const 820))))

;; Python has no check in a tuple's hash. Its argument ends the error's message: here with nothing.
(func $tuple_hash (param $tuple i32) (result i32)
  (local $frame i32)
  (global.set $__stack_pointer
    (local.tee $frame (i32.sub (global.get $__stack_pointer) (i32.const 16))))
  (i32.store (local.get $frame) (i32.const 0))
  (if (result i32) (call $Py_EnterRecursiveCall (local.get $frame))
    (then (i32.const -1))
    (else (call $original (local.get $tuple))))
  (global.set $__stack_pointer (i32.add (local.get $frame) (i32.const 16))))

;; MurmurHash3's last step, after which each bit depends on all the others.
(func $fnv (param $data i32) (param $length i32) (result i32)
  (local $hash i32)
  (local.set $hash (call $original (local.get $data) (local.get $length)))
  (local.set $hash (i32.mul (call $fold (local.get $hash) (i32.const 16)) (i32.const 0x85ebca6b)))
  (local.set $hash (i32.mul (call $fold (local.get $hash) (i32.const 13)) (i32.const 0xc2b2ae35)))
  (call $fold (local.get $hash) (i32.const 16)))

(func $fold (param $bits i32) (param $shift i32) (result i32)
  (i32.xor (local.get $bits) (i32.shr_u (local.get $bits) (local.get $shift))))

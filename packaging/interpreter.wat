;; Added to Pyodide by interpreter.py.

;; The checks that are in progress, outermost first. Each has 8 bytes: where the linear stack was,
;; and the estimate for the browser's stack up to there. `$innermost` is 0 until the guard is set.
(global $innermost (mut i32) (i32.const 0))
(global $budget (mut i32) (i32.const 0))
;; The estimate where the running stack begins, and how far past that a frame moves to a new one.
(global $stack_start (mut i32) (i32.const 0))
(global $moving_point (mut i32) (i32.const 0))
;; A Python callable that runs `run_moved_frame` on a new stack, and what passes to and from it.
(global $mover (mut i32) (i32.const 0))
(global $moved_frame (mut i32) (i32.const 0))
(global $moved_result (mut i32) (i32.const 0))
(global $moved_error (mut i32) (i32.const 0))
(global $freeing_depth (mut i32) (i32.const 0))

;; For tablab/_kernel/recursion.py. The list has room for 8.75 MiB of the cheapest levels.
(func $set_stack_budget (export "set_stack_budget") (param $bytes i32) (param $callable i32)
  (global.set $budget
    (select (local.get $bytes) (i32.const 0x180000) (i32.lt_u (local.get $bytes) (i32.const 0x180000))))
  (if (i32.eqz (local.get $bytes)) (then (return)))
  (if (local.get $callable)
    (then
      (global.set $mover (local.get $callable))
      (global.set $moving_point (i32.sub (global.get $budget) (i32.shr_u (global.get $budget) (i32.const 3))))))
  (if (i32.eqz (global.get $innermost))
    (then
      (global.set $innermost (call $malloc (i32.const 0x40000)))
      (i64.store (global.get $innermost) (i64.const 0xffffffff)))))

;; The main loop starts here if the list says that its stack is nearly full. This gives the frame's
;; result, or 1 to run it where it is. All stacks together take at most 7 MiB and one budget.
(func $try_new_stack (param $frame i32) (result i32)
  (local $check i32) (local $start i32) (local $result i32)
  (local.set $check (global.get $innermost))
  (loop $ended
    (if (i32.lt_u (i32.load (local.get $check)) (global.get $__stack_pointer))
      (then (local.set $check (i32.sub (local.get $check) (i32.const 8))) (br $ended))))
  (local.set $start (global.get $stack_start))
  (if (i32.or (i32.gt_u (i32.load offset=4 (local.get $check)) (i32.const 0x700000))
        (i32.le_u (i32.load offset=4 (local.get $check)) (i32.add (local.get $start) (global.get $moving_point))))
    (then (return (i32.const 1))))
  (global.set $stack_start (i32.load offset=4 (local.get $check)))
  (global.set $moved_frame (local.get $frame))
  (global.set $moved_result (i32.const 1))
  (if (local.tee $result (call $PyObject_CallNoArgs (global.get $mover)))
    (then (call $Py_DecRef (local.get $result)))
    (else (call $PyErr_Clear)))
  (global.set $stack_start (local.get $start))
  (if (i32.eqz (global.get $moved_result))
    (then (call $PyErr_SetRaisedException (global.get $moved_error))))
  (global.get $moved_result))

(func $run_moved_frame (export "run_moved_frame")
  (local $result i32)
  (local.set $result
    (call $_PyEval_EvalFrameDefault (call $PyThreadState_Get) (global.get $moved_frame) (i32.const 0)))
  (global.set $moved_error (call $PyErr_GetRaisedException))
  (global.set $moved_result (local.get $result)))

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
    ;; Python's own margin of linear stack is less than one level through a ufunc takes.
    (if (i32.or (i32.gt_u (local.get $cost) (i32.add (global.get $stack_start) (global.get $budget)))
          (i32.lt_u (local.get $here) (i32.add (i32.load offset=712 (local.get $thread)) (i32.const 0x40000))))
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

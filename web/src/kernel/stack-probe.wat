;; Recurses until the browser's stack ends, and counts the levels.
(module
  (global $levels (export "levels") (mut i32) (i32.const 0))
  (table funcref (elem $descend))

  ;; The call is indirect, and not the last step, so that every level has a frame.
  (func $descend (export "descend")
    (global.set $levels (i32.add (global.get $levels) (i32.const 1)))
    (call_indirect (i32.const 0))
    (global.set $levels (i32.const 0))))

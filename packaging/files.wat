;; Added to Pyodide by interpreter.py.

;; Whether the rest of a file cannot join the bytes read so far in one object. If so, they are
;; given back, and the program can go on to read a part at a time.
(func $is_rest_too_long (param $file i32) (param $done i32) (result i32)
  (local $here i64) (local $start i64) (local $is_too_long i32)
  (local.set $here (call $lseek (local.get $file) (i64.const 0) (i32.const 1 (; SEEK_CUR ;))))
  (local.set $start (i64.sub (local.get $here) (i64.extend_i32_u (local.get $done))))
  (if (i64.lt_s (local.get $start) (i64.const 0)) (then (return (i32.const 0))))
  (local.set $is_too_long
    (i64.ge_s
      (i64.sub
        (call $lseek (local.get $file) (i64.const 0) (i32.const 2 (; SEEK_END ;)))
        (local.get $start))
      (i64.const 0x7fffffff)))
  (drop (call $lseek
    (local.get $file)
    (select (local.get $start) (local.get $here) (local.get $is_too_long))
    (i32.const 0 (; SEEK_SET ;))))
  (local.get $is_too_long))

;; An entry of the C library's list has a map's address, its length, and at 36 the next entry.
(func $find_map_of_length (param $address i32) (param $previous i32) (param $length i32) (result i32)
  (local $map i32)
  (local.set $map (call $find_mapping (local.get $address) (local.get $previous)))
  (loop $next
    (if (i32.eqz (local.get $map)) (then (return (i32.const 0))))
    (if (i32.and
          (i32.eq (i32.load (local.get $map)) (local.get $address))
          (i32.eq (i32.load offset=4 (local.get $map)) (local.get $length)))
      (then (return (local.get $map))))
    (i32.store (local.get $previous) (local.get $map))
    (local.set $map (i32.load offset=36 (local.get $map)))
    (br $next))
  (unreachable))

;; NumPy's loop for `matmul` of float32. Addresses and strides are in bytes.
;;
;; A block of B, at most 256 by 256, is packed into panels 8 wide, and stays in the second-level
;; cache. A strip of 6 rows of A, in the first-level cache, is multiplied with each panel in
;; vector registers. build.mjs also makes copies for float64, where a block and a panel hold half
;; as many each way, and copies without relaxed SIMD, for browsers that lack it.
;;
;; Scratch memory holds a tile (256 bytes), the strip (rows of 1,040 bytes, 8,192 in all), and 32
;; panels of 8,256 bytes. The odd sizes keep rows and panels out of each other's cache sets.
(module
  (import "python" "memory" (memory 0))
  (import "python" "scratch" (global $scratch i32))
  (import "python" "original" (func $original (param i32 i32 i32 i32)))
  (global $bytes i32 (i32.const 4))

  ;; How many numbers fit in that many bytes.
  (func $fit (param $room i32) (result i32)
    (i32.div_u (local.get $room) (global.get $bytes)))

  (func $least (param $a i32) (param $b i32) (result i32)
    (select (local.get $a) (local.get $b) (i32.lt_s (local.get $a) (local.get $b))))

  ;; base + index * stride
  (func $at (param $base i32) (param $index i32) (param $stride i32) (result i32)
    (i32.add (local.get $base) (i32.mul (local.get $index) (local.get $stride))))

  ;; Copies `count` floats that lie `stride` apart, and puts them `spacing` apart.
  (func $gather (param $from i32) (param $stride i32) (param $count i32) (param $to i32)
                (param $spacing i32)
    (loop $floats
      (f32.store (local.get $to) (f32.load (local.get $from)))
      (local.set $from (i32.add (local.get $from) (local.get $stride)))
      (local.set $to (i32.add (local.get $to) (local.get $spacing)))
      (br_if $floats (local.tee $count (i32.sub (local.get $count) (i32.const 1))))))

  ;; Lanes past `width` keep what they held. Their products are never used.
  (func $pack_panels (param $b i32) (param $row_stride i32) (param $column_stride i32)
                     (param $depth i32) (param $width i32) (param $panels i32)
    (local $left i32) (local $from i32) (local $to i32) (local $lanes i32)
    (loop $eights
      (local.set $lanes (call $least (local.get $width) (call $fit (i32.const 32))))
      (local.set $from (local.get $b))
      (local.set $to (local.get $panels))
      (if (i32.and (i32.eq (local.get $lanes) (call $fit (i32.const 32)))
                   (i32.eq (local.get $column_stride) (global.get $bytes)))
        (then
          (local.set $left (local.get $depth))
          (loop $rows
            (v128.store (local.get $to) (v128.load (local.get $from)))
            (v128.store offset=16 (local.get $to) (v128.load offset=16 (local.get $from)))
            (local.set $from (i32.add (local.get $from) (local.get $row_stride)))
            (local.set $to (i32.add (local.get $to) (i32.const 32)))
            (br_if $rows (local.tee $left (i32.sub (local.get $left) (i32.const 1))))))
        (else
          (local.set $left (local.get $lanes))
          (loop $columns
            (call $gather (local.get $from) (local.get $row_stride) (local.get $depth)
                          (local.get $to) (i32.const 32))
            (local.set $from (i32.add (local.get $from) (local.get $column_stride)))
            (local.set $to (i32.add (local.get $to) (global.get $bytes)))
            (br_if $columns (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))))
      (local.set $b (call $at (local.get $b) (call $fit (i32.const 32)) (local.get $column_stride)))
      (local.set $panels (i32.add (local.get $panels) (i32.const 8256)))
      (br_if $eights (local.tee $width (i32.sub (local.get $width) (local.get $lanes))))))

  ;; Six rows of a transposed matrix lie side by side, so one pass fetches each cache line once.
  (func $pack_six (param $a i32) (param $row_stride i32) (param $column_stride i32)
                  (param $depth i32) (param $strip i32)
    (local $from i32)
    (loop $columns
      (f32.store offset=0 (local.get $strip) (f32.load (local.tee $from (local.get $a))))
      (local.set $from (i32.add (local.get $from) (local.get $row_stride)))
      (f32.store offset=1040 (local.get $strip) (f32.load (local.get $from)))
      (local.set $from (i32.add (local.get $from) (local.get $row_stride)))
      (f32.store offset=2080 (local.get $strip) (f32.load (local.get $from)))
      (local.set $from (i32.add (local.get $from) (local.get $row_stride)))
      (f32.store offset=3120 (local.get $strip) (f32.load (local.get $from)))
      (local.set $from (i32.add (local.get $from) (local.get $row_stride)))
      (f32.store offset=4160 (local.get $strip) (f32.load (local.get $from)))
      (local.set $from (i32.add (local.get $from) (local.get $row_stride)))
      (f32.store offset=5200 (local.get $strip) (f32.load (local.get $from)))
      (local.set $a (i32.add (local.get $a) (local.get $column_stride)))
      (local.set $strip (i32.add (local.get $strip) (global.get $bytes)))
      (br_if $columns (local.tee $depth (i32.sub (local.get $depth) (i32.const 1))))))

  ;; Rows past `height` keep what they held. Their products are never used.
  (func $pack_strip (param $a i32) (param $row_stride i32) (param $column_stride i32)
                    (param $height i32) (param $depth i32) (param $strip i32)
    (if (i32.and (i32.eq (local.get $height) (i32.const 6))
                 (i32.ne (local.get $column_stride) (global.get $bytes)))
      (then
        (call $pack_six (local.get $a) (local.get $row_stride) (local.get $column_stride)
                        (local.get $depth) (local.get $strip))
        (return)))
    (loop $rows
      (if (i32.eq (local.get $column_stride) (global.get $bytes))
        (then
          (memory.copy (local.get $strip) (local.get $a) (i32.mul (local.get $depth) (global.get $bytes))))
        (else
          (call $gather (local.get $a) (local.get $column_stride) (local.get $depth)
                        (local.get $strip) (global.get $bytes))))
      (local.set $a (i32.add (local.get $a) (local.get $row_stride)))
      (local.set $strip (i32.add (local.get $strip) (i32.const 1040)))
      (br_if $rows (local.tee $height (i32.sub (local.get $height) (i32.const 1))))))

  ;; Writes the 6x8 product of the strip and a panel to `tile`.
  (func $multiply (param $strip i32) (param $panel i32) (param $depth i32) (param $tile i32)
    (local $x v128) (local $left v128) (local $right v128)
    (local $c0l v128) (local $c0r v128) (local $c1l v128) (local $c1r v128)
    (local $c2l v128) (local $c2r v128) (local $c3l v128) (local $c3r v128)
    (local $c4l v128) (local $c4r v128) (local $c5l v128) (local $c5r v128)
    (loop $steps
      (local.set $left (v128.load (local.get $panel)))
      (local.set $right (v128.load offset=16 (local.get $panel)))
      (local.set $x (v128.load32_splat offset=0 (local.get $strip)))
      (local.set $c0l (f32x4.relaxed_madd (local.get $x) (local.get $left) (local.get $c0l)))
      (local.set $c0r (f32x4.relaxed_madd (local.get $x) (local.get $right) (local.get $c0r)))
      (local.set $x (v128.load32_splat offset=1040 (local.get $strip)))
      (local.set $c1l (f32x4.relaxed_madd (local.get $x) (local.get $left) (local.get $c1l)))
      (local.set $c1r (f32x4.relaxed_madd (local.get $x) (local.get $right) (local.get $c1r)))
      (local.set $x (v128.load32_splat offset=2080 (local.get $strip)))
      (local.set $c2l (f32x4.relaxed_madd (local.get $x) (local.get $left) (local.get $c2l)))
      (local.set $c2r (f32x4.relaxed_madd (local.get $x) (local.get $right) (local.get $c2r)))
      (local.set $x (v128.load32_splat offset=3120 (local.get $strip)))
      (local.set $c3l (f32x4.relaxed_madd (local.get $x) (local.get $left) (local.get $c3l)))
      (local.set $c3r (f32x4.relaxed_madd (local.get $x) (local.get $right) (local.get $c3r)))
      (local.set $x (v128.load32_splat offset=4160 (local.get $strip)))
      (local.set $c4l (f32x4.relaxed_madd (local.get $x) (local.get $left) (local.get $c4l)))
      (local.set $c4r (f32x4.relaxed_madd (local.get $x) (local.get $right) (local.get $c4r)))
      (local.set $x (v128.load32_splat offset=5200 (local.get $strip)))
      (local.set $c5l (f32x4.relaxed_madd (local.get $x) (local.get $left) (local.get $c5l)))
      (local.set $c5r (f32x4.relaxed_madd (local.get $x) (local.get $right) (local.get $c5r)))
      (local.set $panel (i32.add (local.get $panel) (i32.const 32)))
      (local.set $strip (i32.add (local.get $strip) (global.get $bytes)))
      (br_if $steps (local.tee $depth (i32.sub (local.get $depth) (i32.const 1)))))
    (v128.store offset=0 (local.get $tile) (local.get $c0l))
    (v128.store offset=16 (local.get $tile) (local.get $c0r))
    (v128.store offset=32 (local.get $tile) (local.get $c1l))
    (v128.store offset=48 (local.get $tile) (local.get $c1r))
    (v128.store offset=64 (local.get $tile) (local.get $c2l))
    (v128.store offset=80 (local.get $tile) (local.get $c2r))
    (v128.store offset=96 (local.get $tile) (local.get $c3l))
    (v128.store offset=112 (local.get $tile) (local.get $c3r))
    (v128.store offset=128 (local.get $tile) (local.get $c4l))
    (v128.store offset=144 (local.get $tile) (local.get $c4r))
    (v128.store offset=160 (local.get $tile) (local.get $c5l))
    (v128.store offset=176 (local.get $tile) (local.get $c5r)))

  ;; Adds the first `height` rows and `width` columns of the tile to C.
  (func $add_tile (param $tile i32) (param $c i32) (param $row_stride i32)
                  (param $height i32) (param $width i32)
    (local $at i32) (local $to i32)
    (loop $rows
      (if (i32.eq (local.get $width) (call $fit (i32.const 32)))
        (then
          (v128.store (local.get $c)
            (f32x4.add (v128.load (local.get $c)) (v128.load (local.get $tile))))
          (v128.store offset=16 (local.get $c)
            (f32x4.add (v128.load offset=16 (local.get $c))
                       (v128.load offset=16 (local.get $tile)))))
        (else
          (local.set $at (i32.mul (local.get $width) (global.get $bytes)))
          (loop $lanes
            (local.set $at (i32.sub (local.get $at) (global.get $bytes)))
            (local.set $to (i32.add (local.get $c) (local.get $at)))
            (f32.store (local.get $to)
              (f32.add (f32.load (local.get $to))
                       (f32.load (i32.add (local.get $tile) (local.get $at)))))
            (br_if $lanes (local.get $at)))))
      (local.set $tile (i32.add (local.get $tile) (i32.const 32)))
      (local.set $c (i32.add (local.get $c) (local.get $row_stride)))
      (br_if $rows (local.tee $height (i32.sub (local.get $height) (i32.const 1))))))

  ;; Adds the product of `rows` rows of A and the packed block to C.
  (func $sweep (param $a i32) (param $a_row i32) (param $a_column i32) (param $c i32) (param $c_row i32)
               (param $rows i32) (param $depth i32) (param $width i32)
    (local $strip i32) (local $panel i32) (local $height i32) (local $j i32)
    (local.set $strip (i32.add (global.get $scratch) (i32.const 256)))
    (loop $strips
      (local.set $height (call $least (local.get $rows) (i32.const 6)))
      (call $pack_strip (local.get $a) (local.get $a_row) (local.get $a_column)
                        (local.get $height) (local.get $depth) (local.get $strip))
      (local.set $panel (i32.add (global.get $scratch) (i32.const 8448)))
      (local.set $j (i32.const 0))
      (loop $panels
        (call $multiply (local.get $strip) (local.get $panel) (local.get $depth) (global.get $scratch))
        (call $add_tile (global.get $scratch) (call $at (local.get $c) (local.get $j) (global.get $bytes))
                        (local.get $c_row) (local.get $height)
                        (call $least (i32.sub (local.get $width) (local.get $j)) (call $fit (i32.const 32))))
        (local.set $panel (i32.add (local.get $panel) (i32.const 8256)))
        (local.set $j (i32.add (local.get $j) (call $fit (i32.const 32))))
        (br_if $panels (i32.lt_s (local.get $j) (local.get $width))))
      (local.set $a (call $at (local.get $a) (local.get $height) (local.get $a_row)))
      (local.set $c (call $at (local.get $c) (local.get $height) (local.get $c_row)))
      (br_if $strips (local.tee $rows (i32.sub (local.get $rows) (local.get $height))))))

  ;; C += A B, where each row of C is dense.
  (func $blocks (param $rows i32) (param $length i32) (param $columns i32)
                (param $a i32) (param $a_row i32) (param $a_column i32)
                (param $b i32) (param $b_row i32) (param $b_column i32) (param $c i32) (param $c_row i32)
    (local $j i32) (local $k i32) (local $most i32) (local $depth i32) (local $width i32)
    (local.set $most (call $fit (i32.const 1024)))
    (loop $widths
      (local.set $width (call $least (i32.sub (local.get $columns) (local.get $j)) (local.get $most)))
      (local.set $k (i32.const 0))
      (loop $depths
        (local.set $depth (call $least (i32.sub (local.get $length) (local.get $k)) (local.get $most)))
        (call $pack_panels
          (call $at (call $at (local.get $b) (local.get $k) (local.get $b_row))
                    (local.get $j) (local.get $b_column))
          (local.get $b_row) (local.get $b_column) (local.get $depth) (local.get $width)
          (i32.add (global.get $scratch) (i32.const 8448)))
        (call $sweep
          (call $at (local.get $a) (local.get $k) (local.get $a_column))
          (local.get $a_row) (local.get $a_column)
          (call $at (local.get $c) (local.get $j) (global.get $bytes))
          (local.get $c_row)
          (local.get $rows) (local.get $depth) (local.get $width))
        (local.set $k (i32.add (local.get $k) (local.get $depth)))
        (br_if $depths (i32.lt_s (local.get $k) (local.get $length))))
      (local.set $j (i32.add (local.get $j) (local.get $width)))
      (br_if $widths (i32.lt_s (local.get $j) (local.get $columns)))))

  ;; Of two dense vectors of `size` bytes.
  (func $dot (param $x i32) (param $y i32) (param $size i32) (result f32)
    (local $even v128) (local $odd v128) (local $sum f32) (local $at i32)
    (block $done
      (loop $vectors
        (br_if $done (i32.lt_u (local.get $size) (i32.const 32)))
        (f32x4.mul (v128.load (local.get $x)) (v128.load (local.get $y)))
        (local.set $even (f32x4.add (local.get $even)))
        (f32x4.mul (v128.load offset=16 (local.get $x)) (v128.load offset=16 (local.get $y)))
        (local.set $odd (f32x4.add (local.get $odd)))
        (local.set $x (i32.add (local.get $x) (i32.const 32)))
        (local.set $y (i32.add (local.get $y) (i32.const 32)))
        (local.set $size (i32.sub (local.get $size) (i32.const 32)))
        (br $vectors)))
    (v128.store (global.get $scratch) (f32x4.add (local.get $even) (local.get $odd)))
    (loop $lanes
      (local.set $sum (f32.add (local.get $sum) (f32.load (i32.add (global.get $scratch) (local.get $at)))))
      (br_if $lanes (i32.lt_u (local.tee $at (i32.add (local.get $at) (global.get $bytes))) (i32.const 16))))
    (loop $rest
      (if (i32.eqz (local.get $size)) (then (return (local.get $sum))))
      (local.set $size (i32.sub (local.get $size) (global.get $bytes)))
      (f32.mul (f32.load (i32.add (local.get $x) (local.get $size)))
               (f32.load (i32.add (local.get $y) (local.get $size))))
      (local.set $sum (f32.add (local.get $sum)))
      (br $rest))
    (unreachable))

  ;; c += factor * x, for two dense vectors of `size` bytes.
  (func $add_multiple (param $c i32) (param $factor f32) (param $x i32) (param $size i32)
    (block $done
      (loop $vectors
        (br_if $done (i32.lt_u (local.get $size) (i32.const 16)))
        (v128.store (local.get $c)
          (f32x4.add (v128.load (local.get $c))
                     (f32x4.mul (f32x4.splat (local.get $factor)) (v128.load (local.get $x)))))
        (local.set $c (i32.add (local.get $c) (i32.const 16)))
        (local.set $x (i32.add (local.get $x) (i32.const 16)))
        (local.set $size (i32.sub (local.get $size) (i32.const 16)))
        (br $vectors)))
    (loop $rest
      (if (i32.eqz (local.get $size)) (then (return)))
      (f32.store (local.get $c)
        (f32.add (f32.load (local.get $c)) (f32.mul (local.get $factor) (f32.load (local.get $x)))))
      (local.set $c (i32.add (local.get $c) (global.get $bytes)))
      (local.set $x (i32.add (local.get $x) (global.get $bytes)))
      (local.set $size (i32.sub (local.get $size) (global.get $bytes)))
      (br $rest)))

  ;; c += A v. It reads A once, in the order of memory, so packing would gain nothing.
  (func $times_vector (param $rows i32) (param $length i32) (param $a i32) (param $a_row i32)
                      (param $a_column i32) (param $v i32) (param $v_step i32) (param $c i32)
    (if (i32.and (i32.eq (local.get $a_column) (global.get $bytes))
                 (i32.eq (local.get $v_step) (global.get $bytes)))
      (then
        (loop $each_row
          (f32.store (local.get $c)
            (call $dot (local.get $a) (local.get $v) (i32.mul (local.get $length) (global.get $bytes))))
          (local.set $a (i32.add (local.get $a) (local.get $a_row)))
          (local.set $c (i32.add (local.get $c) (global.get $bytes)))
          (br_if $each_row (local.tee $rows (i32.sub (local.get $rows) (i32.const 1)))))
        (return)))
    (if (i32.or (i32.eq (local.get $a_row) (global.get $bytes)) (i32.eq (local.get $rows) (i32.const 1)))
      (then
        (loop $each_column
          (call $add_multiple (local.get $c) (f32.load (local.get $v)) (local.get $a)
                              (i32.mul (local.get $rows) (global.get $bytes)))
          (local.set $a (i32.add (local.get $a) (local.get $a_column)))
          (local.set $v (i32.add (local.get $v) (local.get $v_step)))
          (br_if $each_column (local.tee $length (i32.sub (local.get $length) (i32.const 1)))))
        (return)))
    (call $blocks (local.get $rows) (local.get $length) (i32.const 1)
                  (local.get $a) (local.get $a_row) (local.get $a_column)
                  (local.get $v) (local.get $v_step) (i32.const 0) (local.get $c) (global.get $bytes)))

  ;; NumPy passes lists: the addresses of A, B and C; the count of matrices, rows, length and columns;
  ;; and the strides between matrices, then those of the rows and columns of each in turn.
  (func (export "loop") (param $addresses i32) (param $sizes i32) (param $strides i32) (param $data i32)
    (local $count i32) (local $rows i32) (local $length i32) (local $columns i32) (local $row i32)
    (local $a i32) (local $a_step i32) (local $a_row i32) (local $a_column i32)
    (local $b i32) (local $b_step i32) (local $b_row i32) (local $b_column i32)
    (local $c i32) (local $c_row i32) (local $c_column i32) (local $row_bytes i32)
    (local.set $count (i32.load (local.get $sizes)))
    (local.set $length (i32.load offset=8 (local.get $sizes)))
    (local.set $c (i32.load offset=8 (local.get $addresses)))
    ;; Where C lies transposed in memory, its transpose is the product of B's and A's.
    (if (i32.and (i32.eq (i32.load offset=28 (local.get $strides)) (global.get $bytes))
                 (i32.ne (i32.load offset=32 (local.get $strides)) (global.get $bytes)))
      (then
        (local.set $rows (i32.load offset=12 (local.get $sizes)))
        (local.set $columns (i32.load offset=4 (local.get $sizes)))
        (local.set $a (i32.load offset=4 (local.get $addresses)))
        (local.set $b (i32.load offset=0 (local.get $addresses)))
        (local.set $a_step (i32.load offset=4 (local.get $strides)))
        (local.set $b_step (i32.load offset=0 (local.get $strides)))
        (local.set $a_row (i32.load offset=24 (local.get $strides)))
        (local.set $a_column (i32.load offset=20 (local.get $strides)))
        (local.set $b_row (i32.load offset=16 (local.get $strides)))
        (local.set $b_column (i32.load offset=12 (local.get $strides)))
        (local.set $c_row (i32.load offset=32 (local.get $strides)))
        (local.set $c_column (i32.load offset=28 (local.get $strides))))
      (else
        (local.set $rows (i32.load offset=4 (local.get $sizes)))
        (local.set $columns (i32.load offset=12 (local.get $sizes)))
        (local.set $a (i32.load offset=0 (local.get $addresses)))
        (local.set $b (i32.load offset=4 (local.get $addresses)))
        (local.set $a_step (i32.load offset=0 (local.get $strides)))
        (local.set $b_step (i32.load offset=4 (local.get $strides)))
        (local.set $a_row (i32.load offset=12 (local.get $strides)))
        (local.set $a_column (i32.load offset=16 (local.get $strides)))
        (local.set $b_row (i32.load offset=20 (local.get $strides)))
        (local.set $b_column (i32.load offset=24 (local.get $strides)))
        (local.set $c_row (i32.load offset=28 (local.get $strides)))
        (local.set $c_column (i32.load offset=32 (local.get $strides)))))
    (local.set $row_bytes (i32.mul (local.get $columns) (global.get $bytes)))
    ;; NumPy's own loop is quicker for a tiny product, and can write one with gaps in a row or vector.
    (i64.lt_u (i64.mul (i64.extend_i32_u (i32.mul (local.get $rows) (local.get $columns)))
                       (i64.extend_i32_u (local.get $length)))
              (i64.const 128))
    (select (local.get $c_column) (local.get $c_row) (i32.gt_u (local.get $columns) (i32.const 1)))
    (i32.ne (global.get $bytes))
    (i32.or (i32.and (i32.gt_u (i32.mul (local.get $rows) (local.get $columns)) (i32.const 1))))
    (if
      (then
        (call $original (local.get $addresses) (local.get $sizes) (local.get $strides) (local.get $data))
        (return)))
    (loop $matrices
      (if (i32.eqz (local.get $count)) (then (return)))
      (if (i32.eq (local.get $c_row) (local.get $row_bytes))
        (then (memory.fill (local.get $c) (i32.const 0) (i32.mul (local.get $rows) (local.get $row_bytes))))
        (else
          (local.set $row (local.get $rows))
          (loop $clearing
            (local.set $row (i32.sub (local.get $row) (i32.const 1)))
            (memory.fill (call $at (local.get $c) (local.get $row) (local.get $c_row)) (i32.const 0)
                         (local.get $row_bytes))
            (br_if $clearing (local.get $row)))))
      (block $done
        (if (i32.eq (local.get $columns) (i32.const 1))
          (then
            (call $times_vector (local.get $rows) (local.get $length) (local.get $a) (local.get $a_row)
                                (local.get $a_column) (local.get $b) (local.get $b_row) (local.get $c))
            (br $done)))
        (if (i32.eq (local.get $rows) (i32.const 1))
          (then
            (call $times_vector (local.get $columns) (local.get $length) (local.get $b) (local.get $b_column)
                                (local.get $b_row) (local.get $a) (local.get $a_column) (local.get $c))
            (br $done)))
        (call $blocks (local.get $rows) (local.get $length) (local.get $columns)
                      (local.get $a) (local.get $a_row) (local.get $a_column)
                      (local.get $b) (local.get $b_row) (local.get $b_column) (local.get $c) (local.get $c_row)))
      (local.set $a (i32.add (local.get $a) (local.get $a_step)))
      (local.set $b (i32.add (local.get $b) (local.get $b_step)))
      (local.set $c (i32.add (local.get $c) (i32.load offset=8 (local.get $strides))))
      (local.set $count (i32.sub (local.get $count) (i32.const 1)))
      (br $matrices))))

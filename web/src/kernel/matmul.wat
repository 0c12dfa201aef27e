;; C += A B for stacks of float32 matrices. Addresses and strides are in bytes.
;;
;; A block of B, at most 256 by 256, is packed into panels 8 wide, and stays in the second-level
;; cache. A strip of 6 rows of A, in the first-level cache, is multiplied with each panel in
;; vector registers. build.mjs also makes a copy without relaxed SIMD, for browsers that lack it.
;;
;; Scratch memory holds a tile (256 bytes), the strip (rows of 1,040 bytes, 8,192 in all), and 32
;; panels of 8,256 bytes. The odd sizes keep rows and panels out of each other's cache sets.
(module
  (import "python" "memory" (memory 0))

  (func $least (param $a i32) (param $b i32) (result i32)
    (select (local.get $a) (local.get $b) (i32.lt_s (local.get $a) (local.get $b))))

  ;; base + index * stride
  (func $at (param $base i32) (param $index i32) (param $stride i32) (result i32)
    (i32.add (local.get $base) (i32.mul (local.get $index) (local.get $stride))))

  ;; Copies `count` floats that lie `stride` apart, and puts them side by side.
  (func $gather (param $from i32) (param $stride i32) (param $count i32) (param $to i32)
    (loop $floats
      (i32.store (local.get $to) (i32.load (local.get $from)))
      (local.set $from (i32.add (local.get $from) (local.get $stride)))
      (local.set $to (i32.add (local.get $to) (i32.const 4)))
      (br_if $floats (local.tee $count (i32.sub (local.get $count) (i32.const 1))))))

  ;; Lanes past `width` keep what they held. Their products are never used.
  (func $pack_panels (param $b i32) (param $row_stride i32) (param $column_stride i32)
                     (param $depth i32) (param $width i32) (param $panels i32)
    (local $left i32) (local $from i32) (local $to i32) (local $lanes i32) (local $is_dense i32)
    (loop $eights
      (local.set $lanes (call $least (local.get $width) (i32.const 8)))
      (local.set $is_dense (i32.and (i32.eq (local.get $lanes) (i32.const 8))
                                    (i32.eq (local.get $column_stride) (i32.const 4))))
      (local.set $left (local.get $depth))
      (local.set $from (local.get $b))
      (local.set $to (local.get $panels))
      (loop $rows
        (if (local.get $is_dense)
          (then
            (v128.store (local.get $to) (v128.load (local.get $from)))
            (v128.store offset=16 (local.get $to) (v128.load offset=16 (local.get $from))))
          (else
            (call $gather (local.get $from) (local.get $column_stride) (local.get $lanes)
                          (local.get $to))))
        (local.set $from (i32.add (local.get $from) (local.get $row_stride)))
        (local.set $to (i32.add (local.get $to) (i32.const 32)))
        (br_if $rows (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))
      (local.set $b (call $at (local.get $b) (i32.const 8) (local.get $column_stride)))
      (local.set $panels (i32.add (local.get $panels) (i32.const 8256)))
      (br_if $eights (local.tee $width (i32.sub (local.get $width) (local.get $lanes))))))

  ;; Rows past `height` keep what they held. Their products are never used.
  (func $pack_strip (param $a i32) (param $row_stride i32) (param $column_stride i32)
                    (param $height i32) (param $depth i32) (param $strip i32)
    (loop $rows
      (if (i32.eq (local.get $column_stride) (i32.const 4))
        (then
          (memory.copy (local.get $strip) (local.get $a) (i32.shl (local.get $depth) (i32.const 2))))
        (else
          (call $gather (local.get $a) (local.get $column_stride) (local.get $depth) (local.get $strip))))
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
      (local.set $strip (i32.add (local.get $strip) (i32.const 4)))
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
      (if (i32.eq (local.get $width) (i32.const 8))
        (then
          (v128.store (local.get $c)
            (f32x4.add (v128.load (local.get $c)) (v128.load (local.get $tile))))
          (v128.store offset=16 (local.get $c)
            (f32x4.add (v128.load offset=16 (local.get $c))
                       (v128.load offset=16 (local.get $tile)))))
        (else
          (local.set $at (i32.shl (local.get $width) (i32.const 2)))
          (loop $lanes
            (local.set $at (i32.sub (local.get $at) (i32.const 4)))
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
               (param $rows i32) (param $depth i32) (param $width i32) (param $scratch i32)
    (local $strip i32) (local $panel i32) (local $height i32) (local $j i32)
    (local.set $strip (i32.add (local.get $scratch) (i32.const 256)))
    (loop $strips
      (local.set $height (call $least (local.get $rows) (i32.const 6)))
      (call $pack_strip (local.get $a) (local.get $a_row) (local.get $a_column)
                        (local.get $height) (local.get $depth) (local.get $strip))
      (local.set $panel (i32.add (local.get $scratch) (i32.const 8448)))
      (local.set $j (i32.const 0))
      (loop $panels
        (call $multiply (local.get $strip) (local.get $panel) (local.get $depth) (local.get $scratch))
        (call $add_tile (local.get $scratch) (call $at (local.get $c) (local.get $j) (i32.const 4))
                        (local.get $c_row) (local.get $height)
                        (call $least (i32.sub (local.get $width) (local.get $j)) (i32.const 8)))
        (local.set $panel (i32.add (local.get $panel) (i32.const 8256)))
        (local.set $j (i32.add (local.get $j) (i32.const 8)))
        (br_if $panels (i32.lt_s (local.get $j) (local.get $width))))
      (local.set $a (call $at (local.get $a) (local.get $height) (local.get $a_row)))
      (local.set $c (call $at (local.get $c) (local.get $height) (local.get $c_row)))
      (br_if $strips (local.tee $rows (i32.sub (local.get $rows) (local.get $height))))))

  ;; All four sizes are at least 1, and C is dense. `scratch` has 272,640 bytes.
  (func (export "matmul")
        (param $count i32) (param $rows i32) (param $length i32) (param $columns i32)
        (param $a i32) (param $a_matrix i32) (param $a_row i32) (param $a_column i32)
        (param $b i32) (param $b_matrix i32) (param $b_row i32) (param $b_column i32)
        (param $c i32) (param $scratch i32)
    (local $j i32) (local $k i32) (local $c_row i32) (local $depth i32) (local $width i32)
    (local.set $c_row (i32.shl (local.get $columns) (i32.const 2)))
    (loop $matrices
      (local.set $j (i32.const 0))
      (loop $widths
        (local.set $width (call $least (i32.sub (local.get $columns) (local.get $j)) (i32.const 256)))
        (local.set $k (i32.const 0))
        (loop $depths
          (local.set $depth (call $least (i32.sub (local.get $length) (local.get $k)) (i32.const 256)))
          (call $pack_panels
            (call $at (call $at (local.get $b) (local.get $k) (local.get $b_row))
                      (local.get $j) (local.get $b_column))
            (local.get $b_row) (local.get $b_column) (local.get $depth) (local.get $width)
            (i32.add (local.get $scratch) (i32.const 8448)))
          (call $sweep
            (call $at (local.get $a) (local.get $k) (local.get $a_column))
            (local.get $a_row) (local.get $a_column)
            (call $at (local.get $c) (local.get $j) (i32.const 4)) (local.get $c_row)
            (local.get $rows) (local.get $depth) (local.get $width) (local.get $scratch))
          (local.set $k (i32.add (local.get $k) (local.get $depth)))
          (br_if $depths (i32.lt_s (local.get $k) (local.get $length))))
        (local.set $j (i32.add (local.get $j) (local.get $width)))
        (br_if $widths (i32.lt_s (local.get $j) (local.get $columns))))
      (local.set $a (i32.add (local.get $a) (local.get $a_matrix)))
      (local.set $b (i32.add (local.get $b) (local.get $b_matrix)))
      (local.set $c (call $at (local.get $c) (local.get $rows) (local.get $c_row)))
      (br_if $matrices (local.tee $count (i32.sub (local.get $count) (i32.const 1)))))))

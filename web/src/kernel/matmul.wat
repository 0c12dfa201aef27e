;; C += A B for stacks of float32 matrices. Addresses and strides are in bytes.
;;
;; A panel of B, at most 256 deep and 8 wide, is packed so that it stays in the first-level cache.
;; Four rows of A at a time are multiplied with it, in eight vector registers.
;; build.mjs also makes a copy without relaxed SIMD, for browsers that lack it.
(module
  (import "python" "memory" (memory 0))

  (func $least (param $a i32) (param $b i32) (result i32)
    (select (local.get $a) (local.get $b) (i32.lt_s (local.get $a) (local.get $b))))

  ;; base + index * stride
  (func $at (param $base i32) (param $index i32) (param $stride i32) (result i32)
    (i32.add (local.get $base) (i32.mul (local.get $index) (local.get $stride))))

  ;; Lanes past `width` are zero.
  (func $pack (param $b i32) (param $row_stride i32) (param $column_stride i32)
              (param $depth i32) (param $width i32) (param $panel i32)
    (local $lane i32) (local $from i32) (local $is_dense i32)
    (local.set $is_dense (i32.and (i32.eq (local.get $width) (i32.const 8))
                                  (i32.eq (local.get $column_stride) (i32.const 4))))
    (loop $rows
      (if (local.get $is_dense)
        (then
          (v128.store (local.get $panel) (v128.load (local.get $b)))
          (v128.store offset=16 (local.get $panel) (v128.load offset=16 (local.get $b))))
        (else
          (v128.store (local.get $panel) (v128.const i64x2 0 0))
          (v128.store offset=16 (local.get $panel) (v128.const i64x2 0 0))
          (local.set $lane (i32.const 0))
          (local.set $from (local.get $b))
          (loop $lanes
            (i32.store (i32.add (local.get $panel) (i32.shl (local.get $lane) (i32.const 2)))
                       (i32.load (local.get $from)))
            (local.set $from (i32.add (local.get $from) (local.get $column_stride)))
            (local.set $lane (i32.add (local.get $lane) (i32.const 1)))
            (br_if $lanes (i32.lt_s (local.get $lane) (local.get $width))))))
      (local.set $b (i32.add (local.get $b) (local.get $row_stride)))
      (local.set $panel (i32.add (local.get $panel) (i32.const 32)))
      (br_if $rows (local.tee $depth (i32.sub (local.get $depth) (i32.const 1))))))

  ;; Writes the 4x8 product of four rows and the panel to `tile`.
  (func $multiply (param $a0 i32) (param $a1 i32) (param $a2 i32) (param $a3 i32)
                  (param $panel i32) (param $depth i32) (param $tile i32)
    (local $at i32) (local $end i32) (local $x v128) (local $left v128) (local $right v128)
    (local $c0l v128) (local $c0r v128) (local $c1l v128) (local $c1r v128)
    (local $c2l v128) (local $c2r v128) (local $c3l v128) (local $c3r v128)
    (local.set $end (i32.shl (local.get $depth) (i32.const 2)))
    (loop $steps
      (local.set $left (v128.load (local.get $panel)))
      (local.set $right (v128.load offset=16 (local.get $panel)))
      (local.set $x (v128.load32_splat (i32.add (local.get $a0) (local.get $at))))
      (local.set $c0l (f32x4.relaxed_madd (local.get $x) (local.get $left) (local.get $c0l)))
      (local.set $c0r (f32x4.relaxed_madd (local.get $x) (local.get $right) (local.get $c0r)))
      (local.set $x (v128.load32_splat (i32.add (local.get $a1) (local.get $at))))
      (local.set $c1l (f32x4.relaxed_madd (local.get $x) (local.get $left) (local.get $c1l)))
      (local.set $c1r (f32x4.relaxed_madd (local.get $x) (local.get $right) (local.get $c1r)))
      (local.set $x (v128.load32_splat (i32.add (local.get $a2) (local.get $at))))
      (local.set $c2l (f32x4.relaxed_madd (local.get $x) (local.get $left) (local.get $c2l)))
      (local.set $c2r (f32x4.relaxed_madd (local.get $x) (local.get $right) (local.get $c2r)))
      (local.set $x (v128.load32_splat (i32.add (local.get $a3) (local.get $at))))
      (local.set $c3l (f32x4.relaxed_madd (local.get $x) (local.get $left) (local.get $c3l)))
      (local.set $c3r (f32x4.relaxed_madd (local.get $x) (local.get $right) (local.get $c3r)))
      (local.set $panel (i32.add (local.get $panel) (i32.const 32)))
      (local.set $at (i32.add (local.get $at) (i32.const 4)))
      (br_if $steps (i32.lt_u (local.get $at) (local.get $end))))
    (v128.store offset=0 (local.get $tile) (local.get $c0l))
    (v128.store offset=16 (local.get $tile) (local.get $c0r))
    (v128.store offset=32 (local.get $tile) (local.get $c1l))
    (v128.store offset=48 (local.get $tile) (local.get $c1r))
    (v128.store offset=64 (local.get $tile) (local.get $c2l))
    (v128.store offset=80 (local.get $tile) (local.get $c2r))
    (v128.store offset=96 (local.get $tile) (local.get $c3l))
    (v128.store offset=112 (local.get $tile) (local.get $c3r)))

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

  ;; Adds the product of `rows` rows of A and the panel to C. Past the last row, it is read again.
  (func $sweep (param $a i32) (param $a_stride i32) (param $c i32) (param $c_stride i32)
               (param $rows i32) (param $depth i32) (param $width i32) (param $panel i32)
    (local $tile i32) (local $a1 i32) (local $a2 i32) (local $a3 i32)
    (local.set $tile (i32.add (local.get $panel) (i32.const 8192)))
    (loop $tiles
      (local.set $a1 (i32.add (local.get $a)
        (select (local.get $a_stride) (i32.const 0) (i32.gt_s (local.get $rows) (i32.const 1)))))
      (local.set $a2 (i32.add (local.get $a1)
        (select (local.get $a_stride) (i32.const 0) (i32.gt_s (local.get $rows) (i32.const 2)))))
      (local.set $a3 (i32.add (local.get $a2)
        (select (local.get $a_stride) (i32.const 0) (i32.gt_s (local.get $rows) (i32.const 3)))))
      (call $multiply (local.get $a) (local.get $a1) (local.get $a2) (local.get $a3)
                      (local.get $panel) (local.get $depth) (local.get $tile))
      (call $add_tile (local.get $tile) (local.get $c) (local.get $c_stride)
                      (call $least (local.get $rows) (i32.const 4)) (local.get $width))
      (local.set $a (i32.add (local.get $a3) (local.get $a_stride)))
      (local.set $c (call $at (local.get $c) (i32.const 4) (local.get $c_stride)))
      (local.set $rows (i32.sub (local.get $rows) (i32.const 4)))
      (br_if $tiles (i32.gt_s (local.get $rows) (i32.const 0)))))

  ;; All four sizes are at least 1. The rows of A are dense, and C is dense throughout.
  ;; `scratch` has room for a panel and a tile: 8,320 bytes.
  (func (export "matmul")
        (param $count i32) (param $rows i32) (param $length i32) (param $columns i32)
        (param $a i32) (param $a_matrix i32) (param $a_row i32)
        (param $b i32) (param $b_matrix i32) (param $b_row i32) (param $b_column i32)
        (param $c i32) (param $scratch i32)
    (local $i i32) (local $j i32) (local $k i32)
    (local $c_row i32) (local $depth i32) (local $width i32)
    (local.set $c_row (i32.shl (local.get $columns) (i32.const 2)))
    (loop $matrices
      (local.set $k (i32.const 0))
      (loop $depths
        (local.set $depth (call $least (i32.sub (local.get $length) (local.get $k)) (i32.const 256)))
        (local.set $i (i32.const 0))
        ;; 256 rows of A stay in the second-level cache while every panel passes them.
        (loop $blocks
          (local.set $j (i32.const 0))
          (loop $panels
            (local.set $width (call $least (i32.sub (local.get $columns) (local.get $j)) (i32.const 8)))
            (call $pack
              (call $at (call $at (local.get $b) (local.get $k) (local.get $b_row))
                        (local.get $j) (local.get $b_column))
              (local.get $b_row) (local.get $b_column)
              (local.get $depth) (local.get $width) (local.get $scratch))
            (call $sweep
              (call $at (call $at (local.get $a) (local.get $i) (local.get $a_row))
                        (local.get $k) (i32.const 4))
              (local.get $a_row)
              (call $at (call $at (local.get $c) (local.get $i) (local.get $c_row))
                        (local.get $j) (i32.const 4))
              (local.get $c_row)
              (call $least (i32.sub (local.get $rows) (local.get $i)) (i32.const 256))
              (local.get $depth) (local.get $width) (local.get $scratch))
            (local.set $j (i32.add (local.get $j) (i32.const 8)))
            (br_if $panels (i32.lt_s (local.get $j) (local.get $columns))))
          (local.set $i (i32.add (local.get $i) (i32.const 256)))
          (br_if $blocks (i32.lt_s (local.get $i) (local.get $rows))))
        (local.set $k (i32.add (local.get $k) (i32.const 256)))
        (br_if $depths (i32.lt_s (local.get $k) (local.get $length))))
      (local.set $a (i32.add (local.get $a) (local.get $a_matrix)))
      (local.set $b (i32.add (local.get $b) (local.get $b_matrix)))
      (local.set $c (call $at (local.get $c) (local.get $rows) (local.get $c_row)))
      (br_if $matrices (local.tee $count (i32.sub (local.get $count) (i32.const 1)))))))

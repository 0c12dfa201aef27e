// The order of the sorting kernels. Of two equal keys, the earlier comes first.

fn precedes(other: ${register}, key: ${register}, is_earlier: bool) -> bool {
#if register == "i32"
  return select(key > other, key >= other, is_earlier);
#else
  return select(i64_less(other, key), !i64_less(key, other), is_earlier);
#end
}

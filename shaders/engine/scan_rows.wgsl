// The work of scan.wgsl for contiguous rows. `p.lanes` threads share a chunk. They bring it into
// workgroup memory together, so that neighbouring threads touch neighbouring memory, and then each
// walks a few elements of it.

var<workgroup> items: array<${register}, ${threads * share}>;
var<workgroup> partial: array<${register}, ${threads}>;

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
  let member = thread & (p.lanes - 1u);
  let task = (p.first_group + group.x) * (${threads}u / p.lanes) + thread / p.lanes;
  let row = task / p.chunks;
  let start = (task - row * p.chunks) * p.chunk;
  let count = select(0u, min(p.chunk, p.length - start), task < p.tasks);
  let base = row * p.length + start + member;
  let shared_at = (thread - member) * ${share}u + member;
#for n in range(share)
  var item${n}: ${register} = ${identity};
  if (member + ${n}u * p.lanes < count) { item${n} = x[p.x_offset + base + ${n}u * p.lanes]; }
  items[shared_at + ${n}u * p.lanes] = item${n};
#end
  workgroupBarrier();

#for n in range(share)
  item${n} = items[thread * ${share}u + ${n}u];
#if n
  item${n} = ${combine.format("item%d" % (n - 1), "item%d" % n)};
#end
#end
  var total = item${share - 1};
  partial[thread] = total;
  for (var reach = 1u; reach < p.lanes; reach <<= 1u) {
    workgroupBarrier();
    if (member >= reach) {
      let earlier = partial[thread - reach];
      total = ${combine.format("earlier", "total")};
    }
    workgroupBarrier();
    partial[thread] = total;
  }
#if totals
  if (member == p.lanes - 1u && task < p.tasks) { out[task] = total; }
#else
  workgroupBarrier();

  var before: ${register} = ${identity};
  if (member > 0u) { before = partial[thread - 1u]; }
#if carried
  if (start > 0u && task < p.tasks) {
    let carry = carries[task - 1u];
    before = ${combine.format("carry", "before")};
  }
#end
#for n in range(share)
  items[thread * ${share}u + ${n}u] = ${combine.format("before", "item%d" % n)};
#end
  workgroupBarrier();
#for n in range(share)
  if (member + ${n}u * p.lanes < count) { out[base + ${n}u * p.lanes] = items[shared_at + ${n}u * p.lanes]; }
#end
#end
}

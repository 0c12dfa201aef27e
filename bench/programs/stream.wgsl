// Four vec4 a thread, with neighbouring threads on neighbouring addresses and no bounds test.
@group(0) @binding(1) var<storage, read> source: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> copy: array<vec4f>;

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let at = group.x * 1024u + thread;
  let a = source[at];
  let b = source[at + 256u];
  let c = source[at + 512u];
  let d = source[at + 768u];
  copy[at] = a;
  copy[at + 256u] = b;
  copy[at + 512u] = c;
  copy[at + 768u] = d;
}

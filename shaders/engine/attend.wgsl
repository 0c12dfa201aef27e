// Attention for one query in each workgroup, with the scores never leaving it.
//
// The keys come in rounds. Each thread scores one key. Then each team of `p.quads` threads takes
// its share of the round, and keeps a running softmax: the largest score, and the weights' total
// and weighted values relative to it. The teams are merged at the end.

var<workgroup> scores: array<f32, ${threads}>;
var<workgroup> team_scales: array<vec2<f32>, ${threads}>;
var<workgroup> team_sums: array<vec4<f32>, ${threads}>;

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
  let row = p.first_group + group.x;
  let batch = row / (p.heads * p.queries);
  let head = row / p.queries % p.heads / p.heads_per_key;
  let query_at = (p.query_offset + query_index(row)) / 4u;
  let keys_at = p.key_offset + batch * p.key_batch + head * p.key_head;
  let values_at = p.value_offset + batch * p.value_batch + head * p.value_head;
  let teams = ${threads}u / p.quads;
  let team = thread / p.quads;
  let quad = thread - team * p.quads;
// Finite, so that a score of -inf gets a weight of 0 and not NaN.
  var top = -0x1.fffffep+127f;
  var total = 0.0;
  var sum = vec4(0.0);
  for (var first = 0u; first < p.keys; first += ${threads}u) {
    let count = min(p.keys - first, ${threads}u);
    if (thread < count) {
      let key_at = (keys_at + (first + thread) * p.key_row) / 4u;
      var products = vec4(0.0);
      for (var n = 0u; n < p.depth; n++) {
        products = fma(${widen}(query[query_at + n]), ${widen}(key[key_at + n]), products);
      }
      scores[thread] = ((products.x + products.y) + (products.z + products.w)) * p.scale;
    }
    workgroupBarrier();
    for (var n = select(count, team, team < teams); n < count; n += teams) {
      let raised = f32_max(top, scores[n]);
      let fading = f32_exp(top - raised);
      let weight = f32_exp(scores[n] - raised);
      total = total * fading + weight;
      sum = sum * fading + weight * ${widen}(value[(values_at + (first + n) * p.value_row) / 4u + quad]);
      top = raised;
    }
    workgroupBarrier();
  }
  team_scales[thread] = vec2(top, total);
  team_sums[thread] = sum;
  workgroupBarrier();
  if (team == 0u) {
    for (var other = 1u; other < min(teams, p.keys); other++) {
      let theirs = team_scales[other * p.quads + quad];
      let raised = f32_max(top, theirs.x);
      let fading = f32_exp(top - raised);
      let weight = f32_exp(theirs.x - raised);
      total = total * fading + theirs.y * weight;
      sum = sum * fading + team_sums[other * p.quads + quad] * weight;
      top = raised;
    }
    emit((row * p.quads + quad) * 4u, sum * select(0.0, f32_div(1.0, total), f32_nonzero(total)));
  }
}

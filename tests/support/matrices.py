"""Subgroup matrices in plain WGSL, for adapters that have none, so that CI can check their use.

A factor is only its place in workgroup memory, and a subgroup's threads share out a result.
"""

import dataclasses
import re
from contextlib import contextmanager

from tablab import _gpu
from tablab._engine import self_check, tape
from tablab._gpu.executor import MatrixShape
from tablab._gpu.pipelines import PipelineCache

TEAM = 32
_PRELUDE = """
var<private> emulated_member: u32;
struct Factor {{ offset: u32, stride: u32, by_columns: bool }}
alias Left = Factor;
alias Right = Factor;
alias Sums = array<f32, {each}>;

fn emulated_element(x: Factor, row: u32, column: u32) -> f32 {{
  let along = select(column, row, x.by_columns);
  let at = x.offset + select(row, column, x.by_columns) * x.stride + along / {per}u;
  let cell = cells[at];
  return {decode};
}}

fn subgroupMatrixMultiplyAccumulate(a: Left, b: Right, before: Sums) -> Sums {{
  var sums = before;
  for (var n = 0u; n < {each}u + p.zero; n++) {{
    let place = emulated_member + n * {team}u;
    for (var k = 0u; k < {edge}u + p.zero; k++) {{
      sums[n] += emulated_element(a, place / {edge}u, k) * emulated_element(b, k, place % {edge}u);
    }}
  }}
  return sums;
}}

fn emulated_store(offset: u32, result: Sums, stride: u32) {{
  var sums = result;
  for (var n = 0u; n < {each}u + p.zero; n++) {{
    let place = emulated_member + n * {team}u;
    let column = place % {edge}u;
    cells[offset + place / {edge}u * stride + column / 4u][column % 4u] = bitcast<u32>(sums[n]);
  }}
}}
"""
_DECODE = {
    "f16": "unpack2x16float(cell[along % 8u / 2u])[along % 2u]",
    "f32": "bitcast<f32>(cell[along % 4u])",
}


def emulated(source):
    declared = re.search(r"subgroup_matrix_left<(\w+), (\d+), \2>", source)
    if declared is None:
        return source
    component, edge = declared[1], int(declared[2])
    source = re.sub(r"(?m)^(enable |diagnostic\(|alias \w+ = subgroup_matrix).*\n", "", source)
    source = re.sub(
        r"subgroupMatrixLoad<\w+, (\w+)>\(&cells, (.*)\);",
        lambda m: f"Factor({m[2]}, {str(m[1] == 'col_major').lower()});",
        source,
    )
    source = source.replace("subgroupMatrixStore<row_major>(&cells, ", "emulated_store(")
    source = re.sub(r"(fn main\(.*\{)", rf"\1 emulated_member = thread % {TEAM}u;", source)
    return source + _PRELUDE.format(
        each=edge * edge // TEAM,
        edge=edge,
        team=TEAM,
        per=8 if component == "f16" else 4,
        decode=_DECODE[component],
    )


@contextmanager
def offered(monkeypatch, component, edge, rewrite=emulated):
    """The native adapter lists this shape. Yields the names of the shaders that used it."""
    device, used, acquire = _gpu.get_device(), [], PipelineCache.acquire
    shapes = (MatrixShape(component, "f32", edge, edge, edge),)
    adapter = dataclasses.replace(device.adapter, matrix_shapes=shapes, subgroup_size=TEAM)

    def acquire_rewritten(self, shader):
        if "subgroupMatrix" in shader.source:
            used.append(shader.name)
            shader = shader._replace(source=rewrite(shader.source))
        return acquire(self, shader)

    tape.flush()
    with monkeypatch.context() as patch:
        patch.setattr(device, "adapter", adapter)
        patch.setattr(self_check, "_findings", {})
        patch.setattr(PipelineCache, "acquire", acquire_rewritten)
        tape.forget_plans()
        try:
            yield used
        finally:
            tape.flush()
            tape.forget_plans()

"""Subgroup matrices in plain WGSL, for adapters that have none, so that CI can check their use.

A thread has a piece of one row of a result, and that row of a left factor. A right factor is only
its place in workgroup memory.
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
var<private> emulated_thread: u32;
var<workgroup> emulated_lanes: array<f32, 256>;
struct Right {{ in_tile: bool, board: u32, offset: u32, stride: u32, by_columns: bool }}
alias Left = array<f32, {edge}>;
alias Sums = array<f32, {each}>;

fn emulated_row() -> u32 {{ return emulated_thread % {edge}u; }}
fn emulated_column() -> u32 {{ return emulated_thread % {team}u / {edge}u * {each}u; }}

fn emulated_element(x: Right, row: u32, column: u32) -> f32 {{
  let along = select(column, row, x.by_columns);
  let at = x.offset + select(row, column, x.by_columns) * x.stride + along / {per}u;
  var cell = boards[x.board][at];
  {read_tile}
  return {decode};
}}

fn emulated_Right(x: Right) -> Right {{ return x; }}

fn emulated_Left(x: Right) -> Left {{
  var row = Left();
  for (var k = 0u; k < {edge}u + p.zero; k++) {{ row[k] = emulated_element(x, emulated_row(), k); }}
  return row;
}}

fn emulated_Sums(x: Right) -> Sums {{
  var sums = Sums();
  for (var n = 0u; n < {each}u + p.zero; n++) {{
    let column = emulated_column() + n;
    let cell = boards[x.board][x.offset + emulated_row() * x.stride + column / 4u];
    sums[n] = bitcast<f32>(cell[column % 4u]);
  }}
  return sums;
}}

fn subgroupMatrixMultiplyAccumulate(a: Left, b: Right, before: Sums) -> Sums {{
  var sums = before;
  var row = a;
  for (var n = 0u; n < {terms}u + p.zero; n++) {{
    let k = n % {edge}u;
    sums[n / {edge}u] += row[k] * emulated_element(b, k, emulated_column() + n / {edge}u);
  }}
  return sums;
}}

fn emulated_store(board: u32, offset: u32, result: Sums, stride: u32) {{
  var sums = result;
  for (var n = 0u; n < {each}u + p.zero; n++) {{
    let column = emulated_column() + n;
    let at = offset + emulated_row() * stride + column / 4u;
    boards[board][at][column % 4u] = bitcast<u32>(sums[n]);
  }}
}}

fn subgroupShuffleXor(value: f32, mask: u32) -> f32 {{
  workgroupBarrier();
  emulated_lanes[emulated_thread] = value;
  workgroupBarrier();
  return emulated_lanes[emulated_thread ^ mask];
}}
"""
_DECODE = {
    "f16": "unpack2x16float(cell[along % 8u / 2u])[along % 2u]",
    "f32": "bitcast<f32>(cell[along % 4u])",
}


def _load(match):
    kind, major, board, place = match.groups()
    where = f"false, {board}" if board else "true, 0u"
    return f"emulated_{kind}(Right({where}, {place}, {str(major == 'col_major').lower()}));"


def emulated(source):
    declared = re.search(r"subgroup_matrix_left<(\w+), (\d+), \2>", source)
    if declared is None:
        return source
    component, edge = declared[1], int(declared[2])
    source = re.sub(r"(?m)^(enable |diagnostic\(|alias \w+ = subgroup_matrix).*\n", "", source)
    load = r"subgroupMatrixLoad<(\w+), (\w+)>\(&(?:boards\[(.*?)\]|tile), (.*)\);"
    source = re.sub(load, _load, source)
    source = re.sub(
        r"subgroupMatrixStore<row_major>\(&boards\[(.*?)\]", r"emulated_store(\1", source
    )
    source = re.sub(r"(fn main\(.*\{)", r"\1 emulated_thread = thread;", source)
    return source + _PRELUDE.format(
        each=edge * edge // TEAM,
        terms=edge**3 // TEAM,
        edge=edge,
        team=TEAM,
        per=8 if component == "f16" else 4,
        read_tile="if (x.in_tile) { cell = tile[at]; }" if "> tile:" in source else "",
        decode=_DECODE[component],
    )


@contextmanager
def offered(monkeypatch, component, edge, rewrite=emulated, is_tried=False):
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
        patch.setattr(self_check, "tries_software", is_tried)
        patch.setattr(device, "has_exact_float16", False)
        patch.setattr(PipelineCache, "acquire", acquire_rewritten)
        tape.forget_plans()
        try:
            yield used
        finally:
            tape.flush()
            tape.forget_plans()

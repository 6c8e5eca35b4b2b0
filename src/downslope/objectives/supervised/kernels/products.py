"""Matrix products for layers.

A training step's products are too small for BLAS to be at its best: it copies both operands and
starts threads of its own, whose number is a global setting. This one works in place, and gives the
same bits however its rows are shared out.
"""

from downslope.engine.native.machine import MANY_REGISTERS
from downslope.engine.native.words import (
    Reals,
    add_outer,
    call,
    compiled,
    doubled,
    load,
    load_tile,
    store,
    store_tile,
    total,
    transpose,
    width,
    zeros,
)

DEPTH = 128  # rows of b at a time: a panel of them stays in the nearest cache
PANEL_BYTES = 256 * (DEPTH + 32)


@compiled
def multiply(
    kernel: int, a: tuple, b: tuple, out: tuple, shape: tuple, adds: int, panel: Reals
) -> None:
    """Call the kernel of `product`, with each matrix as its address and strides."""
    call(kernel, *(a + b + out + shape + (adds, panel)))


def product(
    a: Reals,
    a_down: int,
    a_across: int,
    b: Reals,
    b_down: int,
    b_across: int,
    out: Reals,
    out_down: int,
    rows: int,
    depth: int,
    columns: int,
    adds: int,
    panel: Reals,
) -> float:
    """out = a @ b, or += if it `adds`. `down` and `across` are strides, and one of b's is 1."""
    if columns == 1 and a_across == 1 and b_down == 1:
        for i in range(rows):
            out[i * out_down] = dot(a + i * a_down, b, depth) + (out[i * out_down] if adds else 0)
        return 0.0
    if columns == 1 and a_down == 1 and out_down == 1:  # transposed, this fills the lanes
        a, a_across, b, b_down, b_across, rows, columns = b, b_down, a, a_across, 1, 1, rows
    widest = (4 if MANY_REGISTERS else 2) * width(zeros(b))
    blocks = -(-depth // (DEPTH + 16))  # the bias's one more row makes no block of its own
    for block in range(blocks):
        k = block * depth // blocks
        deep, a_part, goes_on = (block + 1) * depth // blocks - k, a + k * a_across, adds + k
        for j in range(0, columns, widest):
            wide, b_part, apart = min(widest, columns - j), b + (k * b_down + j * b_across), b_down
            if b_across > 1:
                _pack_flipped(b_part, b_across, panel, widest, deep, wide)
                b_part, apart = panel, widest
            elif rows >= 16 and b_down % (4 * widest) == 0:  # such rows crowd a few cache sets
                _pack(b_part, b_down, panel, widest, deep)
                b_part, apart = panel, widest
            matrices = (a_part, a_down, a_across), (b_part, apart), (out + j, out_down)
            _strips(matrices, rows, deep, wide, goes_on)
    return 0.0


@compiled
def _strips(matrices: tuple, rows: int, depth: int, wide: int, adds: int) -> None:
    """Up to four registers' width of `out`. Eight sums at once keep the multipliers busy."""
    one = zeros(matrices[1][0])
    two, four, work = doubled(one), doubled(doubled(one)), (matrices, rows, depth, adds)
    if MANY_REGISTERS and wide > 3 * width(one):
        _strip((four, four, four, four), 0, wide, work)
        return
    if wide > width(one):
        _strip((two, two, two, two), 0, min(wide, width(two)), work)
    if (wide - 1) & width(one) == 0:  # an odd number of registers
        column = (wide - 1) & -width(one)
        _strip((one, one, one, one, one, one, one, one), column, wide - column, work)


@compiled
def _strip(tile: tuple, column: int, wide: int, work: tuple) -> None:
    rows, adds, height = work[1], work[3], len(tile)
    tiled = rows - rows % height if adds or rows < height else rows
    for row in range(0, tiled, height):  # the last tile may do some rows again
        _sum_tile(tile, min(row, tiled - height), column, wide, work)
    for row in range(tiled, rows):
        _sum_tile(tile[:1], row, column, wide, work)


@compiled
def _sum_tile(zero: tuple, row: int, column: int, wide: int, work: tuple) -> None:
    (a, a_down, a_across), (b, b_down), (out, out_down) = work[0]
    depth, adds = work[2:]
    left, right, at = a + row * a_down, b + column, out + (row * out_down + column)
    sums = load_tile(zero, at, out_down) if adds else zero
    for _ in range(depth):
        sums = add_outer(sums, left, a_down, load(zero[0], right))
        left, right = left + a_across, right + b_down
    store_tile(at, out_down, sums, wide)


@compiled
def dot(a: Reals, b: Reals, count: int) -> float:
    sums = zeros(a)
    for k in range(0, count, width(sums)):
        sums += load(sums, a + k, count - k) * load(sums, b + k, count - k)
    return total(sums)


@compiled
def _pack(b: Reals, b_down: int, panel: Reals, panel_down: int, depth: int) -> None:
    zero = doubled(zeros(b))
    for k in range(depth):
        for j in range(0, panel_down, width(zero)):
            store(panel + (k * panel_down + j), load(zero, b + (k * b_down + j)))


@compiled
def _pack_flipped(
    b: Reals, b_down: int, panel: Reals, panel_down: int, depth: int, wide: int
) -> None:
    side = width(zeros(b))
    for j in range(0, wide & -side, side):
        for k in range(0, depth, side):
            target = panel + (k * panel_down + j)
            transpose(b + (j * b_down + k), b_down, target, panel_down, side, side)
    for j in range(wide & -side, wide):
        for k in range(depth):
            panel[k * panel_down + j] = b[j * b_down + k]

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
    one = zeros(b)
    if columns == 1 and a_across == 1 and b_down == 1:
        for i in range(rows):
            out[i * out_down] = dot(a + i * a_down, b, depth) + (out[i * out_down] if adds else 0)
        return 0.0
    if columns == 1 and a_down == 1 and out_down == 1:  # transposed, this fills the lanes
        a, a_across, b, b_down, b_across, rows, columns = b, b_down, a, a_across, 1, 1, rows
    two, four = doubled(one), doubled(doubled(one))
    narrow_tile = one, one, one, one, one, one, one, one  # eight sums keep the multipliers busy
    middle_tile, wide_tile = (two, two, two, two), (four, four, four, four)
    widest = width(four) if MANY_REGISTERS else width(two)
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
            left = a_part, a_down, a_across
            if MANY_REGISTERS and wide > 3 * width(one):
                _strip(
                    wide_tile,
                    left,
                    (b_part, apart),
                    (out + j, out_down),
                    (rows, deep, wide),
                    goes_on,
                )
                continue
            shape = rows, deep, min(wide, width(two))
            if wide > width(one):
                _strip(middle_tile, left, (b_part, apart), (out + j, out_down), shape, goes_on)
            if (wide - 1) & width(one) == 0:  # an odd number of registers
                at = (wide - 1) & -width(one)
                shape = rows, deep, wide - at
                _strip(
                    narrow_tile,
                    left,
                    (b_part + at, apart),
                    (out + (j + at), out_down),
                    shape,
                    goes_on,
                )
    return 0.0


@compiled
def _strip(tile: tuple, a: tuple, b: tuple, out: tuple, shape: tuple, adds: int) -> None:
    """A strip of `out` as wide as the tile, which is summed in registers."""
    (target, down), (rows, depth, wide), height = out, shape, len(tile)
    tiled = rows - rows % height if adds or rows < height else rows
    for first in range(0, tiled, height):
        i = min(first, tiled - height)  # the last tile may do some rows again
        _sum_tile(tile, a[0] + i * a[1], a, b, target + i * down, down, depth, wide, adds)
    for i in range(tiled, rows):
        _sum_tile(tile[:1], a[0] + i * a[1], a, b, target + i * down, down, depth, wide, adds)


@compiled
def _sum_tile(
    zero: tuple,
    left: Reals,
    a: tuple,
    b: tuple,
    at: Reals,
    down: int,
    depth: int,
    wide: int,
    adds: int,
) -> None:
    (_, a_down, a_across), (right, b_down) = a, b
    sums = load_tile(zero, at, down) if adds else zero
    for _ in range(depth):
        sums = add_outer(sums, left, a_down, load(zero[0], right))
        left, right = left + a_across, right + b_down
    store_tile(at, down, sums, wide)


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

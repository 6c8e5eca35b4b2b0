"""Matrix products for layers.

A training step's products are too small for BLAS to be at its best: it copies both operands and
starts threads of its own, whose number is a global setting. This one works in place, and gives the
same bits however its rows are shared out.
"""

from downslope.engine.native.machine import MANY_REGISTERS
from downslope.engine.native.words import (
    Lanes,
    Reals,
    call,
    compiled,
    doubled,
    load,
    store,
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
    two = doubled(one)
    widest = width(doubled(two)) if MANY_REGISTERS else width(two)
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
            strip = matrices, (rows, deep, wide), goes_on
            if wide <= width(one):
                _strip(one, strip)
            elif wide <= width(two):
                _strip(two, strip)
            elif MANY_REGISTERS:
                _strip(doubled(two), strip)
    return 0.0


@compiled
def _strip(zero: Lanes, strip: tuple) -> None:
    """A strip of `out` as wide as these lanes, four rows at a time, summed in registers."""
    ((a, a_down, a_across), (b, b_down), (out, out_down)), (rows, depth, wide), adds = strip
    for i in range(0, rows & -4, 4):
        left, right, at = a + i * a_down, b, out + i * out_down
        sum0 = sum1 = sum2 = sum3 = zero
        if adds:
            sum0, sum1 = load(zero, at), load(zero, at + out_down)
            sum2, sum3 = load(zero, at + 2 * out_down), load(zero, at + 3 * out_down)
        for _ in range(depth):
            row = load(zero, right)
            sum0 += left[0] * row
            sum1 += left[a_down] * row
            sum2 += left[2 * a_down] * row
            sum3 += left[3 * a_down] * row
            left, right = left + a_across, right + b_down
        store(at, sum0, wide)
        store(at + out_down, sum1, wide)
        store(at + 2 * out_down, sum2, wide)
        store(at + 3 * out_down, sum3, wide)
    for i in range(rows & -4, rows):
        left, at = a + i * a_down, out + i * out_down
        sums = load(zero, at) if adds else zero
        for k in range(depth):
            sums += left[k * a_across] * load(zero, b + k * b_down)
        store(at, sums, wide)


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
            transpose(b + (j * b_down + k), b_down, panel + (k * panel_down + j), panel_down)
    for j in range(wide & -side, wide):
        for k in range(depth):
            panel[k * panel_down + j] = b[j * b_down + k]

"""Draws docs/performance.svg: `just bench call scripts upstream | python3 tests/bench/chart.py > docs/performance.svg`."""

import math
import sys

# The start of a line of the benchmark, what the chart calls it, and whether it is ours.
ROWS = [
    ("plugin call of 5 B", "toolcrib: a Rust plugin", True),
    ("  the same in ACT", "ACT: a Rust component", False),
    ("upstream call of 5 B", "toolcrib: an upstream", True),
    ("  5 B through FastMCP", "FastMCP: a proxy", False),
    ("`1 + 1` in javascript /", "toolcrib: JavaScript", True),
    ("`node -e", "node -e", False),
    ("`1 + 1` in python /", "toolcrib: Python", True),
    ("`python3 -c", "python3 -c", False),
]
LEFT, DECADE, HEIGHT = 190, 150, 330

lines = sys.stdin.read().splitlines()
print(f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 700 {HEIGHT}" font-family="sans-serif" font-size="13">')
print(f'<rect width="700" height="{HEIGHT}" fill="#fff"/>')
print('<text x="16" y="24" font-weight="bold">One round trip, in round trips to a bare server (log scale)</text>')
for power in range(4):
    x = LEFT + power * DECADE
    print(f'<path d="M{x} 38V300" stroke="#d5dada"/><text x="{x}" y="318" text-anchor="middle">{10**power}</text>')
for at, (start, label, is_ours) in enumerate(ROWS):
    ratio = float(next(line for line in lines if line.startswith(start))[52:].split()[0])
    y, width = 44 + at * 28 + at // 2 * 10, round(DECADE * math.log10(ratio))
    print(f'<text x="{LEFT - 10}" y="{y + 15}" text-anchor="end">{label}</text>')
    print(f'<rect x="{LEFT}" y="{y}" width="{width}" height="22" fill="{"#0b7168" if is_ours else "#9aa7aa"}"/>')
    print(f'<text x="{LEFT + width + 6}" y="{y + 15}">{ratio:.3g}</text>')
print("</svg>")

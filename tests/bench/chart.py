"""Usage: chart.py >docs/performance.svg

Draws the rows of the first table in docs/performance.md, so that the figures are written once.
"""

import html
from pathlib import Path

LEFT, UNIT, ROW, TOP = 400, 260, 30, 40
page = (Path(__file__).parents[2] / "docs/performance.md").read_text()
table = next(block for block in page.split("\n\n") if block.startswith("|"))
rows = [[cell.strip() for cell in line.replace("`", "").strip("|").split("|")] for line in table.splitlines()[2:]]
height = TOP + ROW * len(rows) + 10

print(f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 860 {height}" font-family="sans-serif" font-size="14">')
print(f'<rect width="860" height="{height}" rx="6" fill="#fff"/>')
print('<text x="14" y="24" font-weight="bold">Time taken, beside a peer; shorter is better</text>')
print(f'<text x="{LEFT + UNIT}" y="24" text-anchor="middle" fill="#555">the peer</text>')
print(f'<path d="M{LEFT + UNIT} {TOP - 8}V{height - 8}" stroke="#555" stroke-dasharray="4"/>')
for number, (work, peer, _, _, ratio, *_) in enumerate(rows):
    top, width = TOP + ROW * number, round(UNIT * float(ratio))
    print(f'<text x="{LEFT - 10}" y="{top + 15}" text-anchor="end">{html.escape(f"{work}, beside {peer}")}</text>')
    print(f'<rect x="{LEFT}" y="{top}" width="{width}" height="20" fill="#2a6fb0"/>')
    print(f'<text x="{LEFT + max(width, UNIT if width > UNIT - 44 else 0) + 6}" y="{top + 15}">{ratio}</text>')
print("</svg>")

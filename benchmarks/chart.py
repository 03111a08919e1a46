"""Draws the benchmark's rows as an SVG bar chart."""

from html import escape

from measuring import Row

LABELS, BARS, NOTES, PITCH, TOP = 270, 400, 150, 20, 52
LONGEST = 2.0
"""The ratio at which a bar is cut off. Its note still gives the figure."""


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{style and " " + style}>{escape(words)}</text>'


def draw(rows: list[Row], card: str) -> str:
    width, height, level = LABELS + BARS + NOTES, TOP + PITCH * len(rows) + 10, LABELS + BARS / LONGEST
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}">',
        "<style>text { font: 12px sans-serif }</style>",
        '<rect width="100%" height="100%" fill="white"/>',
        text(10, 22, f"WAVE's speed over that of its fastest peer, on an {card}", 'style="font-weight: bold"'),
        text(level, TOP - 8, "equal", 'text-anchor="middle"'),
    ]
    for position, row in enumerate(rows):
        peer, time = min(row.peers.items(), key=lambda item: item[1])
        ratio, y = time / row.own, TOP + PITCH * position
        length = BARS * min(ratio, LONGEST) / LONGEST
        parts += [
            text(LABELS - 8, y + 12, row.title, 'text-anchor="end"'),
            f'<rect x="{LABELS}" y="{y}" width="{length:.0f}" height="{PITCH - 5}" fill="#3572b0"/>',
            text(max(LABELS + length, level) + 6, y + 12, f"{ratio:.2f} \N{MULTIPLICATION SIGN} {peer}"),
        ]
    parts.append(f'<path d="M{level:.0f} {TOP - 4}V{height - 10}" stroke="black" stroke-dasharray="3"/>')
    return "\n".join([*parts, "</svg>\n"])

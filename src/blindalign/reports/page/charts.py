"""Charts as plain HTML and SVG, so that a report needs no script and no other file."""

import math
from collections.abc import Sequence
from html import escape


def bars(rows: Sequence[tuple[str, float, str]]) -> str:
    """One bar for each (label, amount, caption), as a share of all the amounts."""
    total = sum(amount for _, amount, _ in rows) or 1
    lines = (
        f'<tr><th scope="row">{escape(label)}</th>'
        f'<td class="track"><div class="bar" style="width:{100 * amount / total:.2f}%"></div></td>'
        f'<td class="number">{escape(caption)}</td></tr>'
        for label, amount, caption in rows
    )
    return f'<table class="bars">{"".join(lines)}</table>'


def loss_curve(losses: Sequence[float]) -> str:
    """The loss of each round, on axes that span the values."""
    left, right, top, bottom = 80, 700, 12, 212
    finite = [(number, loss) for number, loss in enumerate(losses, 1) if math.isfinite(loss)]
    low = min((loss for _, loss in finite), default=0.0)
    span = max((loss for _, loss in finite), default=0.0) - low or abs(low) or 1.0

    def x(number: int) -> float:
        return round(left + (right - left) * (number - 1) / max(len(losses) - 1, 1), 1)

    def y(loss: float) -> float:
        return round(bottom - (bottom - top) * (loss - low) / span, 1)

    parts = []
    for level in (low + span * step / 4 for step in range(5)):
        parts.append(f'<line x1="{left}" x2="{right}" y1="{y(level)}" y2="{y(level)}"/>')
        parts.append(f'<text x="{left - 10}" y="{y(level) + 4}" text-anchor="end">{level:.4g}</text>')
    for number in range(1, len(losses) + 1, math.ceil(len(losses) / 10)):
        parts.append(f'<text x="{x(number)}" y="{bottom + 20}" text-anchor="middle">{number}</text>')
    parts.append(f'<text x="{(left + right) / 2}" y="{bottom + 42}" text-anchor="middle">Round</text>')
    parts.append(f'<polyline points="{" ".join(f"{x(number)},{y(loss)}" for number, loss in finite)}"/>')
    parts.extend(f'<circle cx="{x(number)}" cy="{y(loss)}" r="3.5"/>' for number, loss in finite[-1:])
    return f'<svg viewBox="0 0 720 260" role="img" aria-label="The loss of each round">{"".join(parts)}</svg>'


def roc_curves(joint: Sequence[Sequence[float]], alone: Sequence[Sequence[float]]) -> str:
    """The ROC curves of the joint model and of this party's own, each as [false, true positive rate] points."""
    left, top, side = 60, 12, 340

    def x(rate: float) -> float:
        return round(left + side * rate, 1)

    def y(rate: float) -> float:
        return round(top + side * (1 - rate), 1)

    parts = [f'<line x1="{x(0)}" y1="{y(0)}" x2="{x(1)}" y2="{y(1)}"/>']
    for rate in (0, 0.25, 0.5, 0.75, 1):
        parts.append(f'<line x1="{x(0)}" x2="{x(1)}" y1="{y(rate)}" y2="{y(rate)}"/>')
        parts.append(f'<text x="{left - 8}" y="{y(rate) + 4}" text-anchor="end">{rate:.0%}</text>')
        parts.append(f'<text x="{x(rate)}" y="{y(0) + 20}" text-anchor="middle">{rate:.0%}</text>')
    parts.append(f'<text x="{x(0.5)}" y="{y(0) + 42}" text-anchor="middle">Negatives flagged</text>')
    parts.append(f'<text transform="translate(12 {y(0.5)}) rotate(-90)" text-anchor="middle">Positives found</text>')
    for style, points, label, height in (("joint", joint, "Together", 0.16), ("alone", alone, "Alone", 0.08)):
        if points:
            parts.append(f'<polyline class="{style}" points="{" ".join(f"{x(a)},{y(b)}" for a, b in points)}"/>')
            parts.append(f'<path class="sample {style}" d="M{x(0.64)} {y(height)}h32"/>')
            parts.append(f'<text x="{x(0.77)}" y="{y(height) + 4}">{label}</text>')
    return f'<svg class="roc" viewBox="0 0 425 402" role="img" aria-label="ROC curves">{"".join(parts)}</svg>'

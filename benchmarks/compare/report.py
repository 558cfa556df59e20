"""The results as JSON, a Markdown table and an SVG chart."""

import json
from html import escape
from pathlib import Path

from .contenders import US

VERSION = 1


def read(folder: Path, setup: dict) -> dict:
    """Gives the earlier results if they are of the same setup, so that a row can be repeated alone."""
    header = {"version": VERSION, **setup}
    path = folder / "results.json"
    earlier = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
    return earlier if all(earlier.get(key) == value for key, value in header.items()) else header | {"rows": {}}


def write(folder: Path, results: dict) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for suffix, text in {"json": json.dumps(results, indent=1), "md": markdown(results), "svg": chart(results)}.items():
        (folder / f"results.{suffix}").write_text(text + "\n", encoding="utf-8")


def _number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.1f}" if abs(value) >= 10 else f"{value:.2f}"


def _table(*lines: list[str]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (lines[0], ["---"] * len(lines[0]), *lines[1:]))


def markdown(results: dict) -> str:
    machine = f"{results['cpu']}, {results['threads']} threads."
    if readings := [row["limits"] for row in results["rows"].values() if "limits" in row]:
        read, peak = ([each[key] / 1e9 for each in readings] for key in ("bytes_per_second", "operations_per_second"))
        machine += f" It read {min(read):.0f} to {max(read):.0f} GB/s from memory"
        machine += f" and peaked at {min(peak):.0f} to {max(peak):.0f} GOP/s in 8 bits."
    peers = "Peers: " + ", ".join(f"{name} {release}" for name, release in results["peers"].items()) + "."

    summary = [["Work", "Unit", US, "Best peer", "Ratio", "Bar", "Share of limit"]]
    everyone = [["Work", "Every peer"]]
    for row in results["rows"].values():
        figures, best, ratio, share = row["figures"], row["best_peer"], row["ratio"], row.get("share_of_limit")
        summary.append(
            [
                row["title"],
                row["unit"],
                _number(figures.get(US)),
                f"{_number(figures[best])} ({best})" if best else "",
                f"**{ratio:.2f}×**" if ratio else "",
                f"{row['bar']}×{' (missed)' if ratio < row['bar'] else ''}" if ratio else "",
                f"{share:.0%}" if share else "",
            ]
        )
        others = (f"{name}: {_number(figure)}" for name, figure in figures.items() if name != US)
        everyone.append([row["title"], "; ".join(others)])
    by_corpus = [_word_errors(row) for row in results["rows"].values() if "groups" in row["details"]]
    return "\n\n".join([machine, peers, _table(*summary), _table(*everyone), *by_corpus])


def _word_errors(row: dict) -> str:
    engines = row["details"]["groups"]
    lines = [
        [name, *(f"{score['errors']:.2f} ({score['deleted']:.2f})" for score in scores.values())]
        for name, scores in engines.items()
    ]
    return _table([f"{row['title']}: % WER (% deleted)", *next(iter(engines.values()))], *lines)


def chart(results: dict) -> str:
    """One bar a row: how many times better than the best peer."""
    rows = [row for row in results["rows"].values() if row["ratio"]]
    left, span, top, pitch = 290, 360, 56, 28
    scale = span / max([1, *(row["ratio"] for row in rows)])
    width, bottom = left + span + 250, top + pitch * len(rows)

    def text(x: float, y: float, words: str, style: str = "") -> str:
        return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + 30}" width="{width}" role="img"'
        ' font-family="system-ui, sans-serif" font-size="13" fill="#1f2328">',
        "<title>vinostream against the best peer</title>",
        '<rect width="100%" height="100%" rx="6" fill="#fff"/>',
        text(16, 24, "vinostream against the best peer for each row", 'font-weight="600" font-size="15"'),
        text(16, 42, f"{results['cpu']}, {results['threads']} threads; longer is better", 'fill="#59636e"'),
    ]
    for i, row in enumerate(rows):
        y, length = top + i * pitch, row["ratio"] * scale
        parts += [
            text(left - 10, y + 17, row["title"], 'text-anchor="end"'),
            f'<rect x="{left}" y="{y + 3}" width="{length:.0f}" height="20" rx="2" fill="#7b2d5b"/>',
            text(left + max(length, scale) + 8, y + 17, f"{row['ratio']:.1f}× {row['best_peer']}"),
        ]
    parts += [
        f'<path d="M{left + scale:.0f} {top}V{bottom + 4}" stroke="#d4a72c" stroke-width="2" stroke-dasharray="4 3"/>',
        text(left + scale, bottom + 20, "best peer", 'text-anchor="middle" fill="#59636e"'),
        "</svg>",
    ]
    return "\n".join(parts)

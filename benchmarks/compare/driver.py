"""Runs the chosen rows and keeps the report up to date after each."""

import dataclasses
import datetime
import statistics
import sys
import time
from argparse import Namespace
from importlib.metadata import version
from pathlib import Path

from . import report
from .contenders import US
from .limits import best_of, measure_limits, share_of_limit
from .measure import chosen, measure
from .models import converted
from .rows import ACCURACY_ROWS, SPEED_ROWS, Row
from .session import EngineFailed

PEER_PACKAGES = ("faster-whisper", "ctranslate2", "pywhispercpp", "llama-cpp-python", "openvino-genai")


def cpu_name() -> str:
    lines = Path("/proc/cpuinfo").read_text().split("\n\n")[0].splitlines()
    cpu = {name.strip(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
    widest = next(
        (flag for flag in ("avx512_vnni", "avx_vnni", "avx2") if flag in cpu.get("flags", "").split()), "no AVX2"
    )
    return f"{cpu.get('model name')} (family {cpu.get('cpu family')}, model {cpu.get('model')}, {widest})"


def _result(row: Row, settings: Namespace) -> dict:
    start = time.monotonic()
    before = measure_limits(settings.work, settings.threads) if row.bar else None
    measurement = measure(row, settings)
    figures = {name: statistics.median(samples) for name, samples in measurement.samples.items()}
    peers = [name for name in figures if name != US]
    best = (max if measurement.higher_is_better else min)(peers, key=figures.get, default=None)
    result = {"title": row.title, "bar": row.bar_on(cpu_name()), "figures": figures, "best_peer": best, "ratio": None}
    if row.bar and best and US in figures:
        result["ratio"] = (figures[US] / figures[best]) ** (1 if measurement.higher_is_better else -1)
    if before and US in figures:
        limits = best_of(before, measure_limits(settings.work, settings.threads))  # a shared machine's limits drift
        result["limits"] = dataclasses.asdict(limits)
        result["share_of_limit"] = share_of_limit(row, figures[US], measurement.details, limits)
    result |= {"date": datetime.date.today().isoformat(), "took_seconds": round(time.monotonic() - start)}
    return result | dataclasses.asdict(measurement)


def run(settings: Namespace) -> int:
    all_rows = SPEED_ROWS | ACCURACY_ROWS
    rows = {name: all_rows[name] for name in settings.rows if chosen(all_rows[name], settings)}
    for row in rows.values():
        for contender in chosen(row, settings):
            converted(settings.work, row.model, contender.form, row.weights)
    if settings.prepare:
        return 0

    folder = settings.out or settings.work / "results"
    setup = {"cpu": cpu_name(), "threads": settings.threads, "peers": {name: version(name) for name in PEER_PACKAGES}}
    results = report.read(folder, setup)
    status = 0
    for name, row in rows.items():
        print(row.title, file=sys.stderr)
        try:
            results["rows"][name] = _result(row, settings)
        except (EngineFailed, FileNotFoundError) as error:
            print(f"  failed: {error}", file=sys.stderr)
            results["rows"].pop(name, None)
            status = 1
        results["rows"] = {name: results["rows"][name] for name in all_rows if name in results["rows"]}
        report.write(folder, results)
    print(report.markdown(results))
    print(f"The report is in {folder}", file=sys.stderr)
    return status

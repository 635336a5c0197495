"""The log readers' figures in docs/results.md: alerts per second, and peak memory at each length.

python benchmarks/logs.py [FORMAT]... [--lines 1000000 10000000] [--gzip]

Each figure is one whole `twin alerts` process, start-up included, on a generated file. Times rise by 50 ms a line,
with 2,000 signatures, 250 destinations and 60,000 sources.
"""

import argparse
import json
import string
import subprocess
import sys
import tempfile
from multiprocessing import get_context
from pathlib import Path

import polars as pl

from benchmarks.timing import of_process

FAST = (
    "[**] [1:{sid}:4] QUOTE{text}QUOTE [**] [Classification: Attempted Information Leak] [Priority: {priority}] "
    "{{TCP}} {source}:{port} -> {destination}:80"
)
FORMATS = {
    "snort2-fast": ("%m/%d-%T%.6f", "{time}  " + FAST.replace("QUOTE", "")),
    "snort3-fast": ("%m/%d-%T%.6f", "{time} " + FAST.replace("QUOTE", '"')),
    "suricata-fast": ("%m/%d/%Y-%T%.6f", "{time}  " + FAST.replace("QUOTE", "")),
    "snort3-csv": (
        "%m/%d-%T%.6f",
        "{time}, {n}, TCP, raw, 137, C2S, {source}:{port}, {destination}:80, 1:{sid}:4, allow",
    ),
    "snort3-json": (
        "%m/%d-%T%.6f",
        '{{ "seconds" : {seconds}, "timestamp" : "{time}", "action" : "allow", "class" : "Attempted Information Leak", '
        '"priority" : {priority}, "gid" : 1, "sid" : {sid}, "rev" : 4, "msg" : "{text}", "proto" : "TCP", '
        '"src_addr" : "{source}", "src_port" : {port}, "dst_addr" : "{destination}", "dst_port" : 80 }}',
    ),
    "eve": (
        "%FT%T%.6f+0000",
        '{{"timestamp":"{time}","flow_id":549050{n},"in_iface":"eth0","event_type":"alert","src_ip":"{source}",'
        '"src_port":{port},"dest_ip":"{destination}","dest_port":80,"proto":"TCP","alert":{{"action":"allowed","gid":1,'
        '"signature_id":{sid},"rev":4,"signature":"{text}","category":"Attempted Information Leak",'
        '"severity":{priority}}}}}',
    ),
    "csv-epoch": ("%s", "{time},{text},{priority},{source},{destination}"),
    "csv-dates": ("%d.%m.%Y %T", '{time},"{text}",{priority},{source},{destination}'),
}


def generate(name: str, lines: int, path: Path, seed: int = 0) -> None:
    spelling, template = FORMATS[name]
    n = pl.col("n")
    sid, source, microseconds = (
        2_000_000 + n.hash(seed + 1) % 2000,
        n.hash(seed + 2) % 60_000,
        1_642_000_000 * 10**6 + n * 50_001,
    )
    values = {
        "n": n,
        "time": microseconds.cast(pl.Datetime("us")).dt.strftime(spelling),
        "seconds": microseconds // 10**6,
        "sid": sid,
        "text": pl.format("Many connections to a closed port from one address (rule {})", sid),
        "priority": 1 + sid % 3,
        "source": pl.format("198.18.{}.{}", source // 250, source % 250),
        "destination": pl.format("10.0.0.{}", n.hash(seed + 3) % 250),
        "port": 1024 + n.hash(seed + 4) % 60_000,
    }
    parts = [
        (pl.lit(text), values[key] if key else pl.lit("")) for text, key, _, _ in string.Formatter().parse(template)
    ]
    line = pl.concat_str(part for pair in parts for part in pair)
    with path.open("wb") as file:
        file.write(b"time,signature,priority,src_ip,dest_ip\n" * name.startswith("csv"))
        for first in range(0, lines, 200_000):
            rows = pl.select(n=pl.int_range(first, min(first + 200_000, lines))).select(line)
            rows.write_csv(file, include_header=False, quote_style="never")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", default=list(FORMATS), metavar="FORMAT", help=", ".join(FORMATS))
    parser.add_argument("--lines", nargs="+", type=int, default=[10**6, 10**7])
    parser.add_argument("--gzip", action="store_true")
    options = parser.parse_args()
    print("| Format | Lines | Alerts/s | Alerts per CPU-second | Peak MiB |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, get_context("spawn").Pool(1) as pool:
        for name in options.formats:
            for lines in options.lines:
                generate(name, lines, path := Path(folder, "log"))
                if options.gzip:
                    subprocess.run(["gzip", "-1f", path], check=True)
                words = [sys.executable, "-m", "twin", "alerts", "log" + ".gz" * options.gzip, "--json"]
                cost, printed = pool.apply(of_process, (words, Path(folder)))
                assert json.loads(printed)["alerts"] == lines
                rates = f"{lines / cost.seconds:,.0f} | {lines / cost.cpu_seconds:,.0f}"
                print(f"| {name} | {lines:,} | {rates} | {cost.mib:.0f} |", flush=True)


if __name__ == "__main__":
    main()

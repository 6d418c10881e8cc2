import json, os, sys, time
from pathlib import Path

system, out, *rest = sys.argv[1:]
out, log = Path(out), Path("launched.log")
assert not any(out.iterdir())
with log.open("a") as file:
    file.write(json.dumps([system, *rest]) + "\n")
launch = sum(json.loads(line)[0] == system for line in log.read_text().splitlines())
rows = [f"t{n},{int(n % 2 or system != 'old')},{launch}" for n in range(4)]
header = "task_id,accuracy,latency"

def write(rows, end="\n"):
    (out / "scores.csv").write_text("\n".join([header, *rows]) + end)

write(rows)

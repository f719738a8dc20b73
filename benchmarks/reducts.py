"""One reduct of a large table, beside scikit-rough's greedy search.

scikit-rough needs NumPy 1, so it gets an environment of its own, made on the first run.
"""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks._measure import Row, cpu_seconds, peer_python, process
from spancast.roughsets import DecisionTable, shortest_reduct

PEER_PACKAGES = ["scikit-rough==0.1.3", "numpy<2", "scikit-learn==1.5.*"]
DECISIVE = [3, 11, 19, 27, 35]
DECISIONS = {
    "their sum, in bands": lambda total: total // 5,
    "their sum modulo 5": lambda total: total % 5,
}
PEER = """
import json, sys, time
import numpy as np
from skrough.algorithms.reducts import get_approx_reduct_greedy_heuristic as greedy
from skrough.disorder_measures import gini_impurity

table = np.load(sys.argv[1])
conditions, decision = table["conditions"], table["decision"]
greedy(conditions[:500], decision[:500], gini_impurity, epsilon=0.0, seed=0)
times = []
for _ in range(3):
    started = time.process_time()
    [reduct] = greedy(conditions, decision, gini_impurity, epsilon=0.0, seed=0)
    times.append(time.process_time() - started)
print(json.dumps([min(times), len(reduct.attrs)]))
"""
MILLION = f"""
import json, time
import numpy as np
from spancast.roughsets import DecisionTable, shortest_reduct

conditions = np.random.default_rng(1).integers(5, size=(1_000_000, 40))
decision = conditions[:, {DECISIVE}].sum(axis=1) // 5
shortest_reduct(DecisionTable(conditions[:5000], decision[:5000]))
started = time.process_time()
reduct = shortest_reduct(DecisionTable(conditions, decision))
seconds = time.process_time() - started
# Unlike ru_maxrss, this peak is not inherited from the parent process.
[peak] = [line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")]
print(json.dumps([seconds, len(reduct.attributes), int(peak) * 1024]))
"""


def run() -> Iterator[Row]:
    conditions = np.random.default_rng(0).integers(5, size=(100_000, 40))
    for name, decide in DECISIONS.items():
        yield _against_peer(name, conditions, decide(conditions[:, DECISIVE].sum(axis=1)))
    seconds, length, peak = json.loads(process(sys.executable, "-c", MILLION).output)
    ours = f"{seconds:.2f} s, {length} attributes, {peak / 1e9:.2f} GB with the table"
    yield Row("A reduct of 1,000,000 rows by 40", ours, target="2 GB", met=peak <= 2e9)


def _against_peer(name: str, conditions: np.ndarray, decision: np.ndarray) -> Row:
    def find() -> int:
        return len(shortest_reduct(DecisionTable(conditions, decision)).attributes)

    length, seconds = find(), cpu_seconds(find, repeats=3)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "table.npz"
        np.savez(file, conditions=conditions, decision=decision)
        peer_seconds, peer_length = json.loads(
            process(peer_python("scikit-rough", PEER_PACKAGES), "-c", PEER, file).output
        )
    return Row(
        f"A reduct of 100,000 rows by 40; five set the decision by {name}",
        f"{seconds:.3f} s, {length} attributes",
        f"scikit-rough {peer_seconds:.3f} s, {peer_length} attributes",
        "twice as fast, and no longer",
        2 * seconds <= peer_seconds and length <= peer_length,
    )

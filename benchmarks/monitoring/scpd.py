"""The same job from existing parts: pandas reads the files, and SCPD ranks the weeks."""

import sys

import numpy as np
import pandas as pd
import scipy.sparse as sp

from benchmarks.detection import peers

events = pd.read_csv(sys.argv[1], parse_dates=["time"])
codes, ids = pd.factorize(pd.concat([events.source, events.target]))
events["source"], events["target"] = codes.reshape(2, -1)
tables = [pd.read_csv(name, parse_dates=["time"], index_col="node") for name in sys.argv[2:]]
rng, signatures = np.random.default_rng(0), []
for week, rows in events.groupby(events.time.dt.to_period("W")):
    half = sp.csr_array((np.ones(len(rows), "f"), (rows.source, rows.target)), (len(ids),) * 2)
    parts = [peers.scpd_signature(half + half.T, rng)]
    for table in tables:
        values = table[table.time == week.start_time].drop(columns="time").reindex(ids)
        parts.append(peers.scpd_attribute_signature(half + half.T, values.to_numpy("f")))
    signatures.append(np.concatenate(parts))
print(peers.window_scores(np.array(signatures)).argmax())

"""Sweeps. `runner`, `store`, `worker`, `cluster` and `tidy` know nothing of what a job does."""

from nerode._sweeps.runner import collect, merge, parse_shard, run_jobs
from nerode._sweeps.scores import BinScores
from nerode._sweeps.store import Settings
from nerode._sweeps.tidy import read_csv, write_csv

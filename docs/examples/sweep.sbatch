#!/bin/bash
# One task for each shard of a sweep. Submit it from the folder that holds the experiment:
#
#   sbatch --array=1-4 sweep.sbatch experiment.toml
#   sat import shards/*.db        # once every task has ended
#
# If a task is killed or runs out of time, submit the same array again. Each shard resumes, and
# those that had finished do nothing.
#SBATCH --job-name=sat
#SBATCH --cpus-per-task=1
#SBATCH --time=12:00:00
#SBATCH --signal=B:TERM@120
set -euo pipefail

shard=$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT
kept=shards/shard-$SLURM_ARRAY_TASK_ID.db

# A ledger cannot be written on a network file system. So it is written on the node's own disk,
# and copied back however the run ends. If the node itself fails, this task's replies are lost.
scratch=$(mktemp -d)
mkdir -p shards
if [ -e "$kept" ]; then cp "$kept" "$scratch/sat.db"; fi

sat run "$1" --shard "$shard" --ledger "$scratch/sat.db" &
trap 'kill -TERM $!' TERM  # Two minutes before the time limit, let the calls in flight land.
status=0
wait $! || { wait $!; } || status=$?

# Reading the ledger folds in whatever a killed run left in SQLite's log, so one file holds it all.
sat runs --ledger "$scratch/sat.db"
cp "$scratch/sat.db" "$kept.new" && mv "$kept.new" "$kept"
rm -r "$scratch"
exit $status

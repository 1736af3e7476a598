#!/bin/sh
# Evaluates a data set in shards, one for each task of the array:
#
#   sbatch shards.sbatch dev-v2.0.json [flags for cleanse eval]
#
#SBATCH --array=1-8 --cpus-per-task=8 --mem=8G --requeue
exec cleanse eval "$@" --offline -t "$SLURM_CPUS_PER_TASK" \
  --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_MAX" --out "part-$SLURM_ARRAY_TASK_ID.jsonl"

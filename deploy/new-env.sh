#!/usr/bin/env bash
# Writes the .env file that compose.yaml reads, with a dataset's name and new random keys.
set -euo pipefail

file=$(dirname "$0")/.env
if (($# != 1)); then
    echo "Error: Name the dataset to serve: $0 NAME" >&2
    exit 2
elif [[ -e $file ]]; then
    echo "Error: $file exists. Edit it, or delete it to get new keys." >&2
    exit 2
fi

umask 077
{
    echo "LASTWORD_DATA=$1"
    for secret in LASTWORD_{API,ADMIN,LLM}_KEY {REDIS,GRAFANA}_PASSWORD; do
        echo "$secret=$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')"
    done
} >"$file"
echo "Wrote $file."

#!/usr/bin/env bash
# Run every profile of matrix.yaml, and write the files of this folder from the rows.
set -euo pipefail
cd "$(dirname "$0")/.."

out=.compatrix/tables
mkdir -p $out

for profile in core core-numpy1 setuptools suite suite-numpy1 models export served numpy sympy \
  onnx runtime-numpy runtime; do
  flags=()
  [[ $profile != sympy ]] || flags=(--relax sympy)
  # No later profile needs these eight torches, so only one is kept at a time.
  [[ $profile != core ]] || flags=(--disk 12G)
  # Status 1 is a failing check, and those are what the tables are for.
  compatrix run -m tables/matrix.yaml --profile "$profile" "${flags[@]}" --out $out --json > $out.json ||
    [[ $? == 1 && -s $out.json ]]
  if grep -q '"outcome": "error"' $out.json; then
    echo "the machine failed in the profile $profile; run this again" >&2
    exit 3
  fi
done

site=$(mktemp -d)
trap 'rm -r "$site"' EXIT
compatrix publish "$site" --out $out
cp "$site/tables.md" "$site/heatmap.svg" tables/
for table in suite core; do
  for profile in $table-numpy1 $table; do
    compatrix results -m tables/matrix.yaml --profile $profile --out $out --format jsonl
  done > "$site/$table.jsonl"
  compatrix results "$site/$table.jsonl" --format markdown > tables/$table.md
done
# Tracebacks name the clone's folder, which is no part of the result.
compatrix results "$site/rows.parquet" --format jsonl |
  sed "s|${PWD/#$HOME/\~}/|~/compatrix/|g" > "$site/moved.jsonl"
compatrix results "$site/moved.jsonl" --format parquet > tables/rows.parquet

#!/usr/bin/env bash
# Written by compatrix, for both services. `compatrix ci github` or `compatrix ci azure` renews it.
# One step of a pipeline: bash ci/compatrix.sh STEP. Settings arrive in the environment, so that
# no value is ever part of a command line's text. It runs on macOS's bash 3.2.
set -euo pipefail

# Outside the checkout, whose content is an input of the checks.
work="${RUNNER_TEMP:-${AGENT_TEMPDIRECTORY:?set RUNNER_TEMP to a scratch folder}}/compatrix"
# The plan leaves its locks here, and what each range expanded to, for every later job.
out="$work/plan/out"
export COMPATRIX_CACHE_DIR="$work/cache"
matrix=(--matrix "${MATRIX_FILE:-matrix.yaml}")
[ -z "${MATRIX_PROFILE:-}" ] || matrix+=(--profile "$MATRIX_PROFILE")

compatrix() {
  "$work/venv/bin/compatrix" "$@"
}

# Statuses 1 and 3 say that rows hold a failure or an error. That is for the verdict to weigh.
with_findings() {
  status=0
  "$@" || status=$?
  [ "$status" = 0 ] || [ "$status" = 1 ] || [ "$status" = 3 ] || exit "$status"
}

# The site that was last published, if one was downloaded. Azure keeps one for each attempt.
earlier_site() {
  local found="" manifest
  for manifest in "$work"/earlier/*/compatrix-site.json; do
    [ ! -e "$manifest" ] || found="${manifest%/*}"
  done
  echo "$found"
}

step_install() {
  case "${COMPATRIX_INSTALL:-}" in
    .* | */* | *.whl | *.tar.gz) ;;
    *)
      echo "compatrix is not on PyPI: set COMPATRIX_INSTALL to a URL or a path" >&2
      exit 2
      ;;
  esac
  mkdir -p "$work/cache/compatrix-1/objects"
  python -m venv "$work/venv"
  "$work/venv/bin/python" -m pip install --quiet -- "$COMPATRIX_INSTALL"
}

# On GitHub: the run that published last. Only this repository's own branch counts.
step_find_earlier() {
  local newest='[.artifacts[] | select(.expired | not) | .workflow_run
    | select(.head_branch == env.MATRIX_BRANCH and .head_repository_id == .repository_id)
    | .id] | max // ""'
  local run
  run="$(gh api "repos/$GITHUB_REPOSITORY/actions/artifacts?name=compatrix-site&per_page=100" --jq "$newest")"
  echo "run=$run" >>"$GITHUB_OUTPUT"
}

step_plan() {
  local site options=(--legs "$work/plan" --runners "$MATRIX_RUNNERS")
  [ -z "${MATRIX_SHARDS:-}" ] || options+=(--shards "$MATRIX_SHARDS")
  with_findings compatrix run "${matrix[@]}" --solve-only --out "$out"
  compatrix results --out "$out" --format jsonl >"$work/plan/rows.jsonl"
  # Shards get the locks, and give back only rows of their own.
  rm "$out"/results.sqlite*
  # Every shard must weigh the cells alike, so the times travel with the plan.
  site="$(earlier_site)"
  [ -z "$site" ] || cp "$site/rows.jsonl.gz" "$work/plan/costs.jsonl.gz"
  if [ "$MATRIX_SERVICE" = github ]; then
    compatrix ci github "${options[@]}" >>"$GITHUB_OUTPUT"
  else
    compatrix ci azure "${options[@]}"
  fi
}

step_shard() {
  local options=(--only "platform=$LEG_PLATFORM" --shard "$LEG_SHARD" --out "$out")
  [ -z "${LEG_CUDA:-}" ] || options+=(--only "cuda=$LEG_CUDA")
  [ ! -e "$work/plan/costs.jsonl.gz" ] || options+=(--costs "$work/plan/costs.jsonl.gz")
  if [ -n "${MATRIX_EMULATE:-}" ] && [ "$LEG_PLATFORM" = linux-aarch64 ]; then
    options+=(--emulate)
  fi
  mkdir -p "$work/rows"
  touch "$work/rows/$LEG_NAME.began"
  with_findings compatrix run "${matrix[@]}" "${options[@]}"
  touch "$work/rows/$LEG_NAME.ended"
  exit "$status"
}

# A step of its own, so that a shard that ran out of time still hands over what it has.
step_rows() {
  [ -e "$out/results.sqlite" ] || return 0
  compatrix results --out "$out" --format jsonl | gzip >"$work/rows.part"
  mv "$work/rows.part" "$work/rows/$LEG_NAME.jsonl.gz"
}

step_report() {
  local files=("$work/plan/rows.jsonl") summary="$work/report/summary.md" verdict site file leg
  mkdir -p "$work/report"
  for file in "$work"/rows/*.jsonl.gz "$work"/rows/*/*.jsonl.gz; do
    [ ! -e "$file" ] || files+=("$file")
  done
  with_findings compatrix merge "${matrix[@]}" --out "$out" "${files[@]}" >"$work/report/table.txt"
  verdict="$status"
  compatrix results --out "$out" --format jsonl >"$work/report/rows.jsonl"
  compatrix results --out "$out" --format junit >"$work/report/junit.xml"

  : >"$summary"
  while read -r leg; do
    if [ -z "$(find "$work/rows" -name "$leg.ended" 2>/dev/null)" ]; then
      printf '**The job %s did not end.** What it left is shown as not-run.\n\n' "$leg" >>"$summary"
      [ "$verdict" != 0 ] || verdict=3
    fi
  done <"$work/plan/legs.txt"

  site="$(earlier_site)"
  if [ -n "$site" ]; then
    printf '## Since the last publication\n\n' >>"$summary"
    with_findings compatrix diff "$site" "$out" --format markdown >>"$summary"
    [ "$status" = 0 ] || [ "$verdict" = 1 ] || verdict="$status"
    cp -R "$site" "$work/site"
  fi
  printf '\n## Results\n\n' >>"$summary"
  compatrix results --out "$out" --format markdown >>"$summary"
  compatrix publish "$work/site" --out "$out" --url "${COMPATRIX_SITE_URL:-}"

  # GitHub drops a summary of more than 1 MiB whole.
  LC_ALL=C awk '(size += length($0) + 1) > 1000000 {
    print "\nCut short. The artifact compatrix-report has the rest."; exit
  } 1' "$summary" >"$work/compatrix.md"
  if [ "$MATRIX_SERVICE" = github ]; then
    cat "$work/compatrix.md" >>"$GITHUB_STEP_SUMMARY"
  else
    echo "##vso[task.uploadsummary]$work/compatrix.md"
  fi
  echo "$verdict" >"$work/verdict"
}

# Last, because a table with failures in it is still to be published.
step_verdict() {
  exit "$(cat "$work/verdict")"
}

"step_${1:?name a step}"

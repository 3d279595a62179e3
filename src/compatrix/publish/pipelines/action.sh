#!/usr/bin/env bash
# One step of action.yml: bash action.sh STEP. Inputs arrive in the environment, so that no value is
# ever part of a command line's text. It runs on macOS's bash 3.2.
set -euo pipefail

# Outside the checkout, whose content is an input of the checks.
work="$RUNNER_TEMP/compatrix"
export COMPATRIX_CACHE_DIR="$work/cache"
export UV_CACHE_DIR="$work/downloads/uv"

compatrix() {
  "$work/venv/bin/compatrix" "$@"
}

refuse() {
  echo "compatrix action: $*" >&2
  exit 2
}

# The runner takes no line of this step for a workflow command, whatever a case or a name holds.
stop_commands() {
  token="$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')"
  echo "::stop-commands::$token"
  trap 'echo "::$token::"' EXIT
}

# Sets `verb`, and `words` to what follows it.
read_command() {
  local file word split='
import os, shlex, sys
try:
    print(*shlex.split(os.environ["ACTION_COMMAND"]), "", sep="\0", end="")
except ValueError as error:
    sys.exit(f"compatrix action: command: {error}")'
  file="$(mktemp "$work/words.XXXXXX")"
  "$work/venv/bin/python" -I -c "$split" >"$file" || exit 2
  verb="" words=()
  while IFS= read -r -d '' word; do
    if [ -z "$verb" ]; then verb="$word"; else words+=("$word"); fi
  done <"$file"
  case "$verb" in
    run | compare | upgrade) ;;
    *) refuse "command: it starts with run, compare or upgrade, and not with '$verb'" ;;
  esac
}

# Whether the user gave this flag to compatrix, and not to the command after `--`.
has_flag() {
  local word
  for word in ${words[@]+"${words[@]}"}; do
    case "$word" in
      --) break ;;
      "$1" | "$1"=*) return 0 ;;
    esac
  done
  return 1
}

LOCKS=(uv.lock poetry.lock requirements.txt pixi.lock conda-lock.yml)

# Sets `lock` to the file itself, and not a link to it, by its path from the working folder.
find_lock() {
  local name real='import os, sys; print(os.path.relpath(os.path.realpath(sys.argv[1])))'
  lock="${ACTION_LOCK:-}"
  for name in "${LOCKS[@]}"; do
    [ -n "$lock" ] || [ ! -f "$name" ] || lock="$name"
  done
  [ -n "$lock" ] || refuse "there is no lock file in $PWD; name one with the input 'lock'"
  [ -f "$lock" ] || refuse "lock: there is no $lock in $PWD"
  lock="$("$work/venv/bin/python" -I -c "$real" "$lock")"
}

# For this step alone. The empty value drops a login that the checkout has kept.
log_in() {
  local key="http.$GITHUB_SERVER_URL/.extraheader" login
  login="$(printf 'x-access-token:%s' "$GH_TOKEN" | base64 | tr -d '\n')"
  export GIT_CONFIG_COUNT=2 GIT_CONFIG_KEY_0="$key" GIT_CONFIG_VALUE_0=""
  export GIT_CONFIG_KEY_1="$key" GIT_CONFIG_VALUE_1="AUTHORIZATION: basic $login"
}

# compatrix is not on PyPI, so it comes from the action's own files.
step_install() {
  [ "$RUNNER_OS" != Windows ] || refuse "it runs on Linux and macOS"
  [ ! -x "$work/venv/bin/compatrix" ] || return 0
  mkdir -p "$work"
  "$ACTION_PYTHON" -m venv "$work/venv"
  "$work/venv/bin/python" -m pip install --quiet --cache-dir "$work/downloads/pip" -- "$GITHUB_ACTION_PATH"
}

base_commit() {
  local parents
  parents="$(git cat-file commit HEAD | sed -n '/^$/q; s/^parent //p')"
  if [ -n "$ACTION_BASE" ]; then
    echo "${ACTION_BASE#origin/}"
  elif [ "$GITHUB_EVENT_NAME" = pull_request ] && [ "$(git rev-parse HEAD)" = "$GITHUB_SHA" ]; then
    # It is the pull request merged into its base, which may have moved since the event.
    echo "${parents%%$'\n'*}"
  elif [[ $EVENT_BASE == *[1-9a-f]* ]]; then
    echo "$EVENT_BASE"
  fi
}

# Into FETCH_HEAD.
fetch_commit() {
  local depth=()
  [ "$(git rev-parse --is-shallow-repository)" = false ] || depth=(--depth 1)
  git fetch --quiet --no-tags ${depth[@]+"${depth[@]}"} -- origin "$1"
}

step_fetch() {
  local base lock old
  stop_commands
  read_command
  if ! git rev-parse --git-dir >/dev/null 2>&1; then
    [ "$verb" != compare ] || has_flag --old || refuse "compare needs a git checkout, or --old"
    return 0
  fi
  # Git LFS would send a login that the checkout has kept as well as ours.
  [ -z "$GH_TOKEN" ] || git config --get-regexp '^http\..*extraheader$' >/dev/null || log_in
  if git grep --quiet 'filter=lfs' -- ':(top,glob)**/.gitattributes'; then
    git lfs install --local
    git lfs pull
  fi
  { [ "$verb" = compare ] && ! has_flag --old; } || return 0
  if [ "$GITHUB_EVENT_NAME" = pull_request_target ] && [ "$(git rev-parse HEAD)" = "$GITHUB_SHA" ]; then
    refuse "pull_request_target checks out the base, and not the pull request; use the event pull_request"
  fi
  base="$(base_commit)"
  [ -n "$base" ] || refuse "a $GITHUB_EVENT_NAME event has no base to compare with; give the input 'base'"
  if ! git cat-file -e --end-of-options "$base^{commit}" 2>/dev/null; then
    fetch_commit "$base" || refuse "base: origin has no commit, branch or tag named $base"
    base="$(git rev-parse FETCH_HEAD)"
  fi
  find_lock
  old="$("$work/venv/bin/python" -I -m compatrix.publish.pipelines.old_side \
    "$base" "$lock" "$(mktemp -d "$work/base.XXXXXX")")"
  echo "old=$old" >>"$GITHUB_OUTPUT"
}

# Apple's compiler has no OpenMP, which Inductor needs, and the hosted images have none either.
provide_openmp() {
  { [ "$RUNNER_OS" = macOS ] && [ -z "${OMP_PREFIX:-}" ] && command -v brew >/dev/null; } || return 0
  HOMEBREW_NO_AUTO_UPDATE=1 brew install --quiet libomp
  OMP_PREFIX="$(brew --prefix libomp)"
  export OMP_PREFIX
}

# Sets `options`, which come before the user's own and so give way to them.
choose_options() {
  options=(--out "$out")
  ! has_flag --out || refuse "command: leave out --out; the action's output 'out' names the folder"
  case "$ACTION_PULL_REQUEST:$verb:$GITHUB_EVENT_NAME" in
    false:*) ;;
    true:upgrade:pull_request*) echo "A run for a pull request opens no other." ;;
    true:upgrade:*) options+=(--write) opens=true ;;
    *) refuse "pull-request: it is true or false, and true only with upgrade" ;;
  esac
  if [ "$verb" = compare ]; then
    options+=(--format markdown)
    if ! has_flag --new; then
      find_lock
      options+=(--new "./$lock")
    fi
    has_flag --old || options+=(--old "$OLD_LOCK")
  elif [ "$verb" = upgrade ] && ! has_flag --old; then
    find_lock
    options+=(--old "./$lock")
  elif [ -n "$opens" ]; then
    refuse "pull-request: name the lock with the input 'lock', and not with --old"
  fi
}

# Indented, so that Markdown shows it as it is.
as_text() {
  tr '\r' '\n' | sed 's/^/    /'
}

answer() {
  if [ "$verb" = compare ] && [ -s "$folder/stdout" ]; then
    cat "$folder/stdout"
    return
  fi
  printf '### compatrix %s\n\n' "$verb"
  if [ "$verb" = run ] && [ "$status" != 2 ] && [ -e "$out/results.sqlite" ]; then
    compatrix results --out "$out" --format markdown
    printf '\n'
    { grep '^nothing was judged' "$folder/stderr" || true; } | as_text
  elif [ -s "$folder/stdout" ]; then
    as_text <"$folder/stdout"
  else
    tail -n 20 "$folder/stderr" | as_text
  fi
}

step_run() {
  local folder out status=0 opens="" lock="" options
  stop_commands
  read_command
  folder="$(mktemp -d "$work/run.XXXXXX")"
  out="$folder/out"
  choose_options
  if [ "$verb" = compare ] && ! has_flag --old && [ -z "$OLD_LOCK" ]; then
    echo "undecided: the base has no lock file, so nothing was compared." | tee "$folder/stdout"
    status=1
  else
    provide_openmp
    { compatrix "$verb" "${options[@]}" ${words[@]+"${words[@]}"} 2>&1 >"$folder/stdout" |
      tee "$folder/stderr"; } || status=$?
    cat "$folder/stdout"
  fi
  answer >"$folder/summary.md"
  # GitHub drops a summary of more than 1 MiB whole.
  head -c 1000000 "$folder/summary.md" >>"$GITHUB_STEP_SUMMARY"
  printf '%s\n' "status=$status" "summary=$folder/summary.md" "out=$out" >>"$GITHUB_OUTPUT"
  if [ -n "$opens" ] && [ "$status" = 0 ] && ! git diff --quiet HEAD -- "$lock"; then
    echo "written=$lock" >>"$GITHUB_OUTPUT"
  fi
  # One torch is 5 GB, which is quicker to download than to keep.
  if [ -d "$UV_CACHE_DIR" ] && [ "$(du -sm "$UV_CACHE_DIR" | cut -f1)" -gt 2000 ]; then
    rm -rf "$UV_CACHE_DIR"
  fi
  exit "$status"
}

# The commit holds the lock alone. It is made beside the checkout, which stays on its branch.
step_pull_request() {
  local branch commit number tip title="Upgrade $WRITTEN to the newest versions that pass"
  stop_commands
  [ "$GITHUB_REF_TYPE" = branch ] || refuse "pull-request: this run is for a tag, and not for a branch"
  branch="compatrix/upgrade-$(printf %s "$GITHUB_REF_NAME/$(git rev-parse --show-prefix)$WRITTEN" | tr -c 'A-Za-z0-9_' '-')"
  export GIT_INDEX_FILE="$SUMMARY.index"
  export GIT_AUTHOR_NAME='github-actions[bot]' GIT_AUTHOR_EMAIL='41898282+github-actions[bot]@users.noreply.github.com'
  export GIT_COMMITTER_NAME="$GIT_AUTHOR_NAME" GIT_COMMITTER_EMAIL="$GIT_AUTHOR_EMAIL"
  git read-tree HEAD
  git add -- "$WRITTEN"
  commit="$(git commit-tree -p HEAD -m "$title" "$(git write-tree)")"
  log_in
  export GH_REPO="${GITHUB_SERVER_URL#*://}/$GITHUB_REPOSITORY" GH_ENTERPRISE_TOKEN="$GH_TOKEN"
  number="$(gh pr list --head "$branch" --json number,isCrossRepository \
    --jq 'map(select(.isCrossRepository | not))[0].number // empty')"
  tip="$(git ls-remote origin "refs/heads/$branch" | cut -f1)"
  if [ -n "$number" ] && [ -n "$tip" ]; then
    fetch_commit "$tip"
    if [ "$(git log -1 --format=%ce "$tip")" != "$GIT_COMMITTER_EMAIL" ]; then
      printf '\nSomeone has added to pull request #%s, so it is left as it is.\n' "$number" |
        tee -a "$GITHUB_STEP_SUMMARY"
      return
    fi
  fi
  git push --quiet --no-verify --force-with-lease="refs/heads/$branch:$tip" origin "$commit:refs/heads/$branch" ||
    refuse "pull-request: the push failed; the job needs the permission 'contents: write'"
  # GitHub takes 65,536 characters.
  head -c 60000 "$SUMMARY" >"$SUMMARY.body"
  if [ -n "$number" ]; then
    gh pr edit "$number" --body-file "$SUMMARY.body"
  else
    gh pr create --base "$GITHUB_REF_NAME" --head "$branch" --title "$title" --body-file "$SUMMARY.body"
  fi
}

"step_${1:?name a step}"

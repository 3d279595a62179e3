{% import "github-parts.yml" as parts %}
<< mark >>. To change it, change this command and run it again:
# << command >>
name: compatrix compare

on:
  pull_request:
    paths:
      - << settings.lock | quoted >>

permissions: {}

jobs:
  compare:
    runs-on: << runners["linux-64"].split(",") | tojson >>
    permissions:
      contents: read
    steps:
      # The commit is the pull request merged into its base, which is its first parent.
<< parts.checkout(settings, 2) >>
<< parts.install(settings) >>
      - name: Compare
        shell: bash
        # The whole base is checked out, as a requirements file may include others.
        run: |
          GIT_LFS_SKIP_SMUDGE=1 git worktree add --quiet --detach "$RUNNER_TEMP/base" HEAD^1
          compatrix compare << cases >> --old "$RUNNER_TEMP/base/$LOCK" --new "./$LOCK" \
            --format markdown | tee -a "$GITHUB_STEP_SUMMARY"
        env:
          LOCK: << settings.lock | quoted >>

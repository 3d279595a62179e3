{% import "github-parts.yml" as parts %}
<< mark >>. To change it, change this command and run it again:
# << command >>
name: compatrix compare

on:
  pull_request:
    paths:
      - << settings.lock | quoted >>
{% if settings.lock.endswith(".txt") %}
      # It may include others.
      - '**.txt'
{% endif %}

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
        # Both sides run the pull request's code. Only the lock and what it names are the base's.
        run: |
          git cat-file -e "HEAD^1:$LOCK"
          cp -R . "$RUNNER_TEMP/base"
          git diff --name-only --no-renames --diff-filter=a -z HEAD^1 -- "$LOCK" << named >> |
            xargs -0 -r git -C "$RUNNER_TEMP/base" --literal-pathspecs restore --source=HEAD^1 --
          compatrix compare << cases >> --old "$RUNNER_TEMP/base/$LOCK" --new "./$LOCK" \
            --format markdown | tee -a "$GITHUB_STEP_SUMMARY"
        env:
          LOCK: << settings.lock | quoted >>

{% import "github-parts.yml" as parts %}
<< mark >>. To change it, change this command and run it again:
# << command >>
name: compatrix compare

on:
  pull_request:
    paths:
      - << settings.lock | quoted >>
      - '**pyproject.toml'
      - '**.python-version'
{% if not settings.lock.endswith(".lock") %}
      # It may include others.
      - '**.txt'
      - '**.in'
      - '**setup.py'
      - '**setup.cfg'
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
{% if settings.compare_in %}
        working-directory: << settings.compare_in | quoted >>
{% endif %}
        # Both sides run the pull request's code. Only what chooses the packages is the base's.
        run: |
          old="$(python -I -m compatrix.publish.pipelines.old_side HEAD^1 "$LOCK" "$RUNNER_TEMP/base")"
          if [ -z "$old" ]; then
            echo "undecided: the base has no lock file, so nothing was compared." | tee -a "$GITHUB_STEP_SUMMARY"
            exit 1
          fi
          compatrix compare --old "$old" --new "./$LOCK" --format markdown \
            << checks >> | tee -a "$GITHUB_STEP_SUMMARY"
        env:
          LOCK: << settings.lock.removeprefix(settings.compare_in + "/") | quoted >>

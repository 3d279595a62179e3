<< mark >>. To change it, change this command and run it again:
# << command >>
name: compatrix compare

on:
  pull_request:
    paths:
      - << lock | quoted >>

permissions: {}

jobs:
  compare:
    runs-on: << runner | tojson >>
    permissions:
      contents: read
    steps:
      # The commit is the pull request merged into its base, which is its first parent.
      - uses: actions/checkout@v7
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: << settings.python | quoted >>
      - name: Install compatrix
        # A bare name on PyPI would be someone else's package.
        run: |
          [[ $COMPATRIX_INSTALL == *[./]* ]] || { echo "set COMPATRIX_INSTALL to a URL or a path"; exit 2; }
          python -m pip install --quiet -- "$COMPATRIX_INSTALL"
        env:
{% if settings.install %}
          COMPATRIX_INSTALL: << settings.install | quoted >>
{% else %}
          COMPATRIX_INSTALL: ${{ secrets.COMPATRIX_INSTALL || vars.COMPATRIX_INSTALL }}
{% endif %}
      - name: Compare
        shell: bash
        # The whole base is checked out, as a requirements file may include others.
        run: |
          git worktree add --quiet --detach "$RUNNER_TEMP/base" HEAD^1
          compatrix compare << cases >> --old "$RUNNER_TEMP/base/$LOCK" --new "./$LOCK" \
            --format markdown | tee -a "$GITHUB_STEP_SUMMARY"
        env:
          LOCK: << lock | quoted >>

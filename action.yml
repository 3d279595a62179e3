name: compatrix
description: Run a matrix, compare a pull request's lock with its base, or find the newest lock that works

inputs:
  command:
    description: >-
      What follows `compatrix`: run, compare or upgrade, and its arguments. It is split into words
      as a shell would split it, and nothing in it is expanded.
    default: run
  lock:
    description: >-
      The file that compare and upgrade read. By default the first there is of uv.lock, poetry.lock,
      requirements.txt, pixi.lock and conda-lock.yml.
    default: ''
  base:
    description: The commit, branch or tag that compare takes as old. By default the pull request's base.
    default: ''
  pull-request:
    description: >-
      With upgrade, `true` opens a pull request with the lock that passed. The job needs write
      permission for contents and pull-requests.
    default: 'false'
  working-directory:
    description: The project's folder in the repository.
    default: .
  python-version:
    description: The Python that runs compatrix, from 3.11 on. It is the default of the python axis.
    default: '3.11'
  cache:
    description: Keep small downloads and compiled objects between runs.
    default: 'true'
  token:
    description: For fetching the repository, and for the pull request. compatrix and the checks are not given it.
    default: ${{ github.token }}

outputs:
  status:
    description: The exit status of compatrix.
    value: ${{ steps.run.outputs.status }}
  summary:
    description: The path of the answer, as Markdown.
    value: ${{ steps.run.outputs.summary }}
  out:
    description: The folder with the rows, logs and locks.
    value: ${{ steps.run.outputs.out }}

runs:
  using: composite
  steps:
    - name: Look for a checkout
      id: look
      shell: bash
      run: '[ -n "$(ls -A "$GITHUB_WORKSPACE")" ] || echo empty=true >>"$GITHUB_OUTPUT"'
    - if: steps.look.outputs.empty
      uses: actions/checkout@v7
      with:
        token: ${{ inputs.token }}
        persist-credentials: false
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false
    - id: cache
      if: inputs.cache == 'true'
      uses: actions/cache/restore@v5
      with:
        path: |
          ${{ runner.temp }}/compatrix/downloads
          ${{ runner.temp }}/compatrix/cache/*/objects
        key: compatrix-${{ runner.os }}-${{ runner.arch }}-${{ github.job }}-${{ hashFiles('**/*.lock', '**/requirements*.txt', '**/matrix.yaml') }}
        restore-keys: compatrix-${{ runner.os }}-${{ runner.arch }}-
    - name: Install compatrix
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/src/compatrix/publish/pipelines/action.sh" install
      env:
        ACTION_PYTHON: ${{ steps.python.outputs.python-path }}
    - name: Fetch the base and LFS files
      id: fetch
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: bash "$GITHUB_ACTION_PATH/src/compatrix/publish/pipelines/action.sh" fetch
      env:
        ACTION_COMMAND: ${{ inputs.command }}
        ACTION_LOCK: ${{ inputs.lock }}
        ACTION_BASE: ${{ inputs.base }}
        EVENT_BASE: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
        GH_TOKEN: ${{ inputs.token }}
    - name: Run compatrix
      id: run
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: bash "$GITHUB_ACTION_PATH/src/compatrix/publish/pipelines/action.sh" run
      env:
        ACTION_COMMAND: ${{ inputs.command }}
        ACTION_LOCK: ${{ inputs.lock }}
        ACTION_PULL_REQUEST: ${{ inputs.pull-request }}
        OLD_LOCK: ${{ steps.fetch.outputs.old }}
    - name: Open a pull request
      if: steps.run.outputs.written
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: bash "$GITHUB_ACTION_PATH/src/compatrix/publish/pipelines/action.sh" pull_request
      env:
        WRITTEN: ${{ steps.run.outputs.written }}
        SUMMARY: ${{ steps.run.outputs.summary }}
        GH_TOKEN: ${{ inputs.token }}
    - if: ${{ !cancelled() && inputs.cache == 'true' && steps.run.outputs.status && steps.cache.outputs.cache-hit != 'true' }}
      uses: actions/cache/save@v5
      with:
        path: |
          ${{ runner.temp }}/compatrix/downloads
          ${{ runner.temp }}/compatrix/cache/*/objects
        key: ${{ steps.cache.outputs.cache-primary-key }}

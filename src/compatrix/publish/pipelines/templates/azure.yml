{% macro prepare() %}
      - checkout: self
        fetchDepth: '1'
      - task: UsePythonVersion@0
        inputs:
          versionSpec: << settings.python | quoted >>
      - bash: bash << script >> install
        displayName: Install compatrix
        env:
{% if settings.install %}
          COMPATRIX_INSTALL: << settings.install | quoted >>
{%- else %}
          COMPATRIX_INSTALL: $(COMPATRIX_INSTALL)
{%- endif %}
{% endmacro %}
{% macro earlier_site() %}
      - task: DownloadPipelineArtifact@2
        displayName: Fetch the last publication
        # The first run has none.
        continueOnError: true
        inputs:
          buildType: specific
          project: $(System.TeamProjectId)
          definition: $(System.DefinitionId)
          buildVersionToDownload: latestFromBranch
          branchName: refs/heads/<< settings.branch >>
          tags: compatrix-site
          allowPartiallySucceededBuilds: true
          allowFailedBuilds: true
          itemPattern: compatrix-site-*/**
          targetPath: $(Agent.TempDirectory)/compatrix/earlier
{%- endmacro %}
{% macro download_plan() %}
      - task: DownloadPipelineArtifact@2
        displayName: Fetch the plan
        inputs:
          artifactName: compatrix-plan
          targetPath: $(Agent.TempDirectory)/compatrix/plan
{%- endmacro %}
{% set publishing = "and(succeeded(), eq(variables['Build.SourceBranch'], 'refs/heads/" ~ settings.branch ~ "'))" %}
<< mark >>. To change it, change this command and run it again:
# << command >>
# Azure's schema wants numbers and booleans as text, except within a task.
trigger: none

# Azure Repos ignores this. There, add the pipeline to the branch's build validation policy.
pr:
  branches:
    include: ['*']

# The free tier has 1,800 minutes a month, which a nightly run of over an hour uses up.
schedules:
  - cron: '17 3 * * *'
    displayName: Nightly
    branches:
      include: [<< settings.branch | quoted >>]
    # New releases break things with no commit here.
    always: 'true'

variables:
  MATRIX_SERVICE: azure
  MATRIX_FILE: << settings.matrix | quoted >>
{% if settings.nightly_profile %}
  ${{ if eq(variables['Build.Reason'], 'PullRequest') }}:
    MATRIX_PROFILE: << settings.profile | quoted >>
  ${{ else }}:
    MATRIX_PROFILE: << settings.nightly_profile | quoted >>
{% else %}
  MATRIX_PROFILE: << settings.profile | quoted >>
{% endif %}
  MATRIX_RUNNERS: << runners | quoted >>
  MATRIX_SHARDS: << (settings.shards or "") | quoted >>
  MATRIX_MINUTES: << settings.check_minutes | quoted >>
  MATRIX_EMULATE: << ("yes" if settings.emulate else "") | quoted >>

jobs:
  - job: plan
    pool:
      vmImage: ubuntu-24.04
    timeoutInMinutes: << [120, settings.minutes] | min | quoted >>
    steps:
<< prepare() >>
<< earlier_site() >>
      - bash: bash << script >> plan
        name: legs
        displayName: Solve every cell
      - publish: $(Agent.TempDirectory)/compatrix/plan
        artifact: compatrix-plan
{% for lane, runner in settings.runners.items() %}
{% set legs = "dependencies.plan.outputs['legs." ~ lane | identifier ~ "']" %}

  - job: << lane | identifier >>
    dependsOn: plan
    # An empty matrix would still run one job.
    condition: and(succeeded(), ne(<< legs >>, '{}'))
    strategy:
      matrix: $[ << legs >> ]
    pool:
{% if runner.startswith("pool:") %}
      name: << runner.removeprefix("pool:") | quoted >>
{% else %}
      vmImage: << runner | quoted >>
{% endif %}
    timeoutInMinutes: << settings.minutes | quoted >>
    steps:
<< prepare() >>
<< download_plan() >>
      - task: Cache@2
        displayName: Keep compiled objects
        inputs:
          key: '"compatrix" | "$(LEG_NAME)" | "$(Build.BuildId)"'
          restoreKeys: '"compatrix" | "$(LEG_NAME)"'
          path: $(Agent.TempDirectory)/compatrix/<< objects >>
      - bash: bash << script >> shard
        displayName: Run the checks
        timeoutInMinutes: << settings.check_minutes | quoted >>
        # A cause is a case's own text, and must not be taken for a logging command.
        target:
          commands: restricted
          settableVariables: none
      - bash: bash << script >> rows
        displayName: Write the rows
        condition: always()
      - publish: $(Agent.TempDirectory)/compatrix/rows
        artifact: compatrix-rows-$(LEG_NAME)-$(System.JobAttempt)
        condition: always()
{% endfor %}

  - job: merge
    dependsOn: [<< (["plan"] + settings.runners | list) | map("identifier") | join(", ") >>]
    condition: and(not(canceled()), in(dependencies.plan.result, 'Succeeded', 'SucceededWithIssues'))
    pool:
      vmImage: ubuntu-24.04
    timeoutInMinutes: '60'
    steps:
<< prepare() >>
<< earlier_site() >>
<< download_plan() >>
      - task: DownloadPipelineArtifact@2
        displayName: Fetch the rows
        inputs:
          itemPattern: compatrix-rows-*/**
          targetPath: $(Agent.TempDirectory)/compatrix/rows
      - bash: bash << script >> report
        displayName: Merge, compare and make the site
      - task: PublishTestResults@2
        inputs:
          testResultsFormat: JUnit
          testResultsFiles: junit.xml
          searchFolder: $(Agent.TempDirectory)/compatrix/report
          testRunTitle: compatrix
      - publish: $(Agent.TempDirectory)/compatrix/report
        artifact: compatrix-report-$(System.JobAttempt)
      - publish: $(Agent.TempDirectory)/compatrix/site
        artifact: compatrix-site-$(System.JobAttempt)
        condition: << publishing >>
      - bash: echo '##vso[build.addbuildtag]compatrix-site'
        displayName: Mark this run as the last publication
        condition: << publishing >>
      - bash: bash << script >> verdict
        displayName: Verdict

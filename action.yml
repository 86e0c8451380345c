name: wf-bot
description: Reviews pull requests, audits on a schedule and runs migrations, publishing only what it verified.
branding:
  icon: git-pull-request
  color: green

inputs:
  api-key:
    description: The key of the model's provider. Leave it out after logging in to AWS, Google Cloud or Azure.
  github-token:
    description: The token that reads and publishes. With an App's, wf-bot's pull requests start your CI.
    default: ${{ github.token }}
  command:
    description: review, audit, migrate, fix or run. By default the event chooses.
  recipe:
    description: The recipe to migrate with, by name or file.
  options:
    description: More options for the command, quoted as in a shell.
  model:
    description: PROVIDER:NAME. By default it is chosen by the key.
  review-model:
    description: Another model for reviewers.
  base-url:
    description: The endpoint of a compatible server.
  budget:
    description: Stop after this many tokens. With no budget or max-cost here or in the settings, it is 2m.
  max-cost:
    description: Stop after this many US dollars.
  fail-on:
    description: Fail the step for a finding this severe or worse (critical, high, medium or low).
  skip:
    description: The pull requests not to review (any of drafts, bots and own), or none.
    default: drafts bots own
  push-to-bots:
    description: Whether to push a fix to Dependabot's or Renovate's branch unasked, instead of proposing it.
    default: "false"
  state-key:
    description: A secret of 20 characters or more that encrypts the state kept between runs. By default, api-key.
  upload-report:
    description: Whether to upload the HTML report as an artifact.
    default: "true"
  executable:
    description: A wf-bot that is already on the runner, to use instead of installing one.

outputs:
  status:
    description: done, failed, refused, stopped, waiting, cancelled, skipped or not-reviewed.
    value: ${{ steps.run.outputs.status || steps.plan.outputs.status }}
  run-id:
    description: The run's id, for --resume.
    value: ${{ steps.run.outputs.run-id }}
  findings:
    description: How many findings are open.
    value: ${{ steps.run.outputs.findings }}
  pull-requests:
    description: The URLs of the migration's pull requests, parted by spaces.
    value: ${{ steps.run.outputs.pull-requests }}
  url:
    description: The review's summary comment, or the audit's issue.
    value: ${{ steps.run.outputs.url }}
  tokens:
    description: Input plus output tokens used.
    value: ${{ steps.run.outputs.tokens }}
  cost-usd:
    description: What they cost, or nothing when the model's price is not known.
    value: ${{ steps.run.outputs.cost-usd }}
  result:
    description: The path of a file that holds the command's JSON.
    value: ${{ steps.run.outputs.result }}
  report:
    description: The path of the HTML report.
    value: ${{ steps.run.outputs.report }}

runs:
  using: composite
  steps:
    - name: Install wf-bot
      if: inputs.executable == ''
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/install" "$RUNNER_TEMP/wf-bot-install"'

    - name: Choose what to do
      id: plan
      shell: bash
      env:
        EXECUTABLE: ${{ inputs.executable }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
        INPUT_API_KEY: ${{ inputs.api-key }}
        INPUT_STATE_KEY: ${{ inputs.state-key }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_RECIPE: ${{ inputs.recipe }}
        INPUT_OPTIONS: ${{ inputs.options }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_SKIP: ${{ inputs.skip }}
        INPUT_PUSH_TO_BOTS: ${{ inputs.push-to-bots }}
        INPUT_MODEL: ${{ inputs.model }}
        INPUT_REVIEW_MODEL: ${{ inputs.review-model }}
      run: exec "${EXECUTABLE:-$RUNNER_TEMP/wf-bot-install/wf-bot}" action plan

    - name: Install the provider's SDK
      if: inputs.executable == '' && steps.plan.outputs.extras != ''
      shell: bash
      env:
        EXTRAS: ${{ steps.plan.outputs.extras }}
      run: |
        read -ra extras <<<"$EXTRAS"
        "$GITHUB_ACTION_PATH/scripts/install" "$RUNNER_TEMP/wf-bot-install" "${extras[@]}"

    # Only a hosted runner is thrown away afterwards, so only there is a kernel setting ours to change.
    - name: Set up the sandbox
      if: steps.plan.outputs.sandbox == 'true' && runner.environment == 'github-hosted' && runner.os == 'Linux'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/sandbox" || echo "::warning::No bubblewrap, so wf-bot will try Landlock."'

    - name: Fetch the state of the last run
      if: steps.plan.outputs.state != ''
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.plan.outputs.state }}
        key: ${{ steps.plan.outputs.cache-key }}
        restore-keys: ${{ steps.plan.outputs.cache-family }}

    - name: Run wf-bot
      id: run
      if: steps.plan.outputs.run == 'true'
      shell: bash
      env:
        EXECUTABLE: ${{ inputs.executable }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
        INPUT_API_KEY: ${{ inputs.api-key }}
        INPUT_STATE_KEY: ${{ inputs.state-key }}
        INPUT_MODEL: ${{ inputs.model }}
        INPUT_REVIEW_MODEL: ${{ inputs.review-model }}
        INPUT_BASE_URL: ${{ inputs.base-url }}
        INPUT_BUDGET: ${{ inputs.budget }}
        INPUT_MAX_COST: ${{ inputs.max-cost }}
      run: exec "${EXECUTABLE:-$RUNNER_TEMP/wf-bot-install/wf-bot}" action run

    - name: Keep the state for the next run
      if: always() && steps.run.outputs.save == 'true'
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.plan.outputs.state }}
        key: ${{ steps.plan.outputs.cache-key }}

    - name: Upload the report
      if: always() && steps.run.outputs.report != '' && inputs.upload-report == 'true'
      continue-on-error: true
      uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      with:
        name: wf-bot-${{ steps.run.outputs.run-id }}-${{ github.run_attempt }}
        path: ${{ steps.run.outputs.report }}
        retention-days: 14

# A reusable workflow that runs a migration on several machines, checks their work together, then opens its pull
# requests from one job, the only one whose token can write. docs/reference/shards.md shows how to call it.
name: wf-bot sweep

on:
  workflow_call:
    inputs:
      recipe:
        description: A recipe's name or file.
        type: string
      options:
        description: More options for both migrate and publish, quoted as in a shell. The goal has its own input.
        type: string
      goal:
        description: What to do, unless the recipe says.
        type: string
      shards:
        description: How many machines share the work, from 1 to 256.
        type: number
        default: 4
      only:
        description: Run just this share, such as one that was lost.
        type: number
      budget:
        description: The tokens that each shard may use.
        type: string
        default: 2m
      runs-on:
        description: The runners' label. They need what the checks need, or a --setup that installs it.
        type: string
        default: ubuntu-latest
      executable:
        description: A wf-bot that is already on the runners, to use instead of installing one.
        type: string
    secrets:
      anthropic-api-key:
        description: The key for Anthropic's models.
      openai-api-key:
        description: The key for OpenAI's models, or for the server at --base-url.
      publish-token:
        description: A token for the publish job in place of the Actions token, so that pull requests start CI.

permissions: {}

env:
  GOAL: ${{ inputs.goal }}
  RECIPE: ${{ inputs.recipe }}
  OPTIONS: ${{ inputs.options }}
  SHARDS: ${{ inputs.shards }}
  EXECUTABLE: ${{ inputs.executable }}

jobs:
  plan:
    name: Number the shares
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 5
    outputs:
      shares: ${{ steps.number.outputs.shares }}
      artifact: ${{ steps.number.outputs.artifact }}
    steps:
      - id: number
        shell: bash
        env:
          ONLY: ${{ inputs.only }}
          SOURCE: ${{ job.workflow_sha }}
        run: |
          # Given no repository, the checkout would fetch the caller's, and its scripts would run as wf-bot's.
          if [ -z "$EXECUTABLE$SOURCE" ]; then
            echo "::error::This GitHub does not say where the workflow comes from. Give the input executable."
            exit 2
          fi
          if ! [[ $SHARDS =~ ^[1-9][0-9]*$ ]] || ((SHARDS > 256)); then
            echo "::error::shards must be a whole number from 1 to 256."
            exit 2
          fi
          if [ "${ONLY:-0}" = 0 ]; then shares=$(seq -s, "$SHARDS"); else shares=$ONLY; fi
          # One run may call this workflow for several migrations, whose artifacts must stay apart.
          sweep=$(printf '%s\0' "$GOAL" "$RECIPE" "$OPTIONS" | git hash-object --stdin)
          printf 'shares=[%s]\nartifact=wf-bot-%s\n' "$shares" "${sweep:0:12}" >>"$GITHUB_OUTPUT"

  shard:
    name: Shard ${{ matrix.share }}
    needs: plan
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 350
    permissions: &reading
      contents: read
      pull-requests: read # to pass over what earlier runs published
      issues: read # older pull requests are found through search
    strategy:
      fail-fast: false
      matrix:
        share: ${{ fromJSON(needs.plan.outputs.shares) }}
    steps:
      - &checkout-project
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          path: project
          ref: ${{ github.sha }}
          fetch-depth: 0
          persist-credentials: false
      - &checkout-wf-bot
        if: inputs.executable == ''
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          path: wf-bot
          repository: ${{ job.workflow_repository }}
          ref: ${{ job.workflow_sha }}
          persist-credentials: false
      - &install
        name: Install wf-bot
        shell: bash
        run: |
          if [ -z "$EXECUTABLE" ]; then
            wf-bot/scripts/install "$RUNNER_TEMP/wf-bot-install"
          fi
          # The options, split as a shell would but with nothing expanded, each ended by a NUL.
          python3 -I -c 'import os, shlex; print(*shlex.split(os.environ["OPTIONS"]), "", sep="\0", end="")' \
            >"$RUNNER_TEMP/wf-bot-options"
      # Only a hosted runner is thrown away afterwards, so only there is a kernel setting ours to change.
      - &sandbox
        name: Set up the sandbox
        if: inputs.executable == '' && runner.environment == 'github-hosted' && runner.os == 'Linux'
        shell: bash
        run: wf-bot/scripts/sandbox || echo "::warning::No bubblewrap, so wf-bot will try Landlock."
      - name: Migrate this share
        shell: bash
        working-directory: project
        env:
          GITHUB_TOKEN: ${{ github.token }}
          ANTHROPIC_API_KEY: ${{ secrets.anthropic-api-key }}
          OPENAI_API_KEY: ${{ secrets.openai-api-key }}
          BUDGET: ${{ inputs.budget }}
          SHARE: ${{ matrix.share }}
        run: |
          mapfile -d '' options <"$RUNNER_TEMP/wf-bot-options"
          exec "${EXECUTABLE:-$RUNNER_TEMP/wf-bot-install/wf-bot}" migrate \
            --yes --budget "$BUDGET" ${RECIPE:+--recipe "$RECIPE"} "${options[@]}" \
            --pr --shard "$SHARE/$SHARDS" --out "$RUNNER_TEMP/wf-bot-shards" -- ${GOAL:+"$GOAL"}
      # A shard with failed sites or a spent budget still has verified work to hand over.
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: ${{ needs.plan.outputs.artifact }}-${{ matrix.share }}
          path: ${{ runner.temp }}/wf-bot-shards
          overwrite: true
          retention-days: 7

  join:
    name: Check the shards together
    needs: [plan, shard]
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 350
    permissions: *reading
    steps:
      - *checkout-project
      - *checkout-wf-bot
      - *install
      - *sandbox
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: ${{ needs.plan.outputs.artifact }}-*
          path: ${{ runner.temp }}/wf-bot-shards
      - name: Run the checks on their union
        shell: bash
        working-directory: project
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: |
          mapfile -d '' options <"$RUNNER_TEMP/wf-bot-options"
          exec "${EXECUTABLE:-$RUNNER_TEMP/wf-bot-install/wf-bot}" migrate \
            ${RECIPE:+--recipe "$RECIPE"} "${options[@]}" \
            --pr --join "$RUNNER_TEMP/wf-bot-shards" --out "$RUNNER_TEMP/wf-bot-joined" -- ${GOAL:+"$GOAL"}
      # A lost shard or a batch that fails with another does not hold up the rest.
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: joined-${{ needs.plan.outputs.artifact }}
          path: ${{ runner.temp }}/wf-bot-joined
          overwrite: true
          retention-days: 7

  publish:
    name: Publish
    needs: [plan, join]
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 60
    permissions:
      contents: write # to push branches under wf-bot/
      pull-requests: write # to open pull requests
      issues: write # for the tracking issue
    concurrency:
      group: ${{ needs.plan.outputs.artifact }}
    steps:
      - *checkout-project
      - *checkout-wf-bot
      - *install
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: joined-${{ needs.plan.outputs.artifact }}
          path: ${{ runner.temp }}/wf-bot-joined
      - name: Open pull requests
        shell: bash
        working-directory: project
        env:
          GITHUB_TOKEN: ${{ secrets.publish-token || github.token }}
        run: |
          mapfile -d '' options <"$RUNNER_TEMP/wf-bot-options"
          exec "${EXECUTABLE:-$RUNNER_TEMP/wf-bot-install/wf-bot}" publish "$RUNNER_TEMP/wf-bot-joined" \
            ${RECIPE:+--recipe "$RECIPE"} ${GOAL:+--goal "$GOAL"} "${options[@]}"

# A reusable workflow that shares an organization's repositories among several machines, then opens the pull
# requests from one job, the only one whose token can write. docs/reference/repositories.md shows how to call it.
name: wf-bot repos

on:
  workflow_call:
    inputs:
      recipe:
        description: A recipe's name, or its file in the calling repository.
        type: string
      goal:
        description: What to do, unless the recipe says.
        type: string
      options:
        description: Options for both migrate and publish, quoted as in a shell. They must have --repos or --org.
        type: string
        required: true
      owner:
        description: The organization or user where the Apps are installed; by default, the caller's.
        type: string
      read-app:
        description: The client id of the App that the shards read with.
        type: string
        required: true
      write-app:
        description: The client id of the App that opens the pull requests.
        type: string
        required: true
      shards:
        description: How many machines share the repositories, from 1 to 256.
        type: number
        default: 4
      budget:
        description: The tokens that each shard may use.
        type: string
        default: 2m
      runs-on:
        description: The runners' label. They need what the repositories' tests need.
        type: string
        default: ubuntu-latest
      executable:
        description: A wf-bot that is already on the runners, to use instead of installing one.
        type: string
    secrets:
      read-app-key:
        description: The private key of read-app. Only the shards get it.
        required: true
      write-app-key:
        description: The private key of write-app. Only the publish job gets it.
        required: true
      anthropic-api-key:
        description: The key for Anthropic's models.
      openai-api-key:
        description: The key for OpenAI's models, or for the server at --base-url.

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
          migration=$(printf '%s\0' "$GOAL" "$RECIPE" "$OPTIONS" | git hash-object --stdin)
          printf 'shares=[%s]\nartifact=wf-bot-%s\n' "$(seq -s, "$SHARDS")" "${migration:0:12}" >>"$GITHUB_OUTPUT"

  shard:
    name: Shard ${{ matrix.share }}
    needs: plan
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 90 # An App's token lasts an hour. The rest is for finishing what is under way.
    permissions:
      contents: read # for the recipe and the list
    strategy:
      fail-fast: false
      matrix:
        share: ${{ fromJSON(needs.plan.outputs.shares) }}
    steps:
      - &checkout-caller
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          path: project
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
      - name: Set up the sandbox
        if: inputs.executable == '' && runner.environment == 'github-hosted' && runner.os == 'Linux'
        shell: bash
        run: wf-bot/scripts/sandbox || echo "::warning::No bubblewrap, so wf-bot will try Landlock."
      - id: token
        uses: actions/create-github-app-token@1b10c78c7865c340bc4f6099eb2f838309f1e8c3 # v3.1.1
        with:
          client-id: ${{ inputs.read-app }}
          private-key: ${{ secrets.read-app-key }}
          owner: ${{ inputs.owner || github.repository_owner }} # zizmor: ignore[github-app] The job is for many repositories.
          permission-contents: read
          permission-pull-requests: read
          permission-issues: read
      - name: Migrate this share
        shell: bash
        working-directory: project
        env:
          GITHUB_TOKEN: ${{ steps.token.outputs.token }}
          ANTHROPIC_API_KEY: ${{ secrets.anthropic-api-key }}
          OPENAI_API_KEY: ${{ secrets.openai-api-key }}
          BUDGET: ${{ inputs.budget }}
          SHARE: ${{ matrix.share }}
        run: |
          mapfile -d '' options <"$RUNNER_TEMP/wf-bot-options"
          exec "${EXECUTABLE:-$RUNNER_TEMP/wf-bot-install/wf-bot}" migrate \
            --yes --budget "$BUDGET" ${RECIPE:+--recipe "$RECIPE"} "${options[@]}" \
            --pr --shard "$SHARE/$SHARDS" --out "$RUNNER_TEMP/wf-bot-shards" -- ${GOAL:+"$GOAL"}
      # A shard with a failed repository or a spent budget still has verified work to hand over.
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: ${{ needs.plan.outputs.artifact }}-${{ matrix.share }}
          path: ${{ runner.temp }}/wf-bot-shards
          overwrite: true
          retention-days: 7

  publish:
    name: Publish
    needs: [plan, shard]
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 60
    permissions:
      contents: read # for the recipe and the list
    concurrency:
      group: ${{ needs.plan.outputs.artifact }}
    steps:
      - *checkout-caller
      - *checkout-wf-bot
      - *install
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: ${{ needs.plan.outputs.artifact }}-*
          path: ${{ runner.temp }}/wf-bot-results
      - id: token
        uses: actions/create-github-app-token@1b10c78c7865c340bc4f6099eb2f838309f1e8c3 # v3.1.1
        with:
          client-id: ${{ inputs.write-app }}
          private-key: ${{ secrets.write-app-key }}
          owner: ${{ inputs.owner || github.repository_owner }} # zizmor: ignore[github-app] The job is for many repositories.
          permission-contents: write
          permission-pull-requests: write
          permission-issues: write
      - name: Open pull requests
        shell: bash
        working-directory: project
        env:
          GITHUB_TOKEN: ${{ steps.token.outputs.token }}
        run: |
          mapfile -d '' options <"$RUNNER_TEMP/wf-bot-options"
          exec "${EXECUTABLE:-$RUNNER_TEMP/wf-bot-install/wf-bot}" publish "$RUNNER_TEMP/wf-bot-results" \
            ${RECIPE:+--recipe "$RECIPE"} ${GOAL:+--goal "$GOAL"} "${options[@]}"

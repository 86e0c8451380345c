# Runs a migration and opens its pull requests: from the Actions tab, or when someone with write access
# comments "/wf-bot migrate RECIPE".
name: wf-bot migrate

on:
  workflow_dispatch:
    inputs:
      recipe:
        description: A recipe's name or file
      goal:
        description: Or what to do, in words
      options:
        description: More options for wf-bot migrate, such as --pattern 'old($A)' --lang python
  # wf-bot asks GitHub whether the writer has write access, and the pull request is never checked out.
  issue_comment: # zizmor: ignore[dangerous-triggers]
    types: [created]

permissions: {}

jobs:
  migrate:
    if: github.event_name == 'workflow_dispatch' || startsWith(github.event.comment.body, '/wf-bot migrate')
    runs-on: ubuntu-latest
    timeout-minutes: 300
    permissions:
      contents: write # to push branches under wf-bot/
      pull-requests: write # to open pull requests
      issues: write # for the tracking issue, and to answer a comment
      checks: read # to see what failed on earlier pull requests
      actions: read # to read its log
      statuses: read # to see what failed in other CI services
    concurrency:
      group: wf-bot-migrate-${{ inputs.recipe || inputs.goal || github.event.comment.id }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
      # Install here what your checks need.
      - uses: OWNER/wf-bot@main
        with:
          api-key: ${{ secrets.WF_BOT_API_KEY }}

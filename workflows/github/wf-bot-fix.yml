# Mends a pull request: when someone with write access comments "/wf-bot fix" or requests changes on one of
# wf-bot's, and when CI fails on wf-bot's, Dependabot's or Renovate's.
name: wf-bot fix

# Only the default branch is checked out. The pull request's code runs in wf-bot's sandbox, with no secret.
on: # zizmor: ignore[dangerous-triggers]
  issue_comment:
    types: [created]
  pull_request_review:
    types: [submitted]
  workflow_run:
    workflows: ["CI"] # the names of the workflows that test pull requests
    types: [completed]

permissions: {}

jobs:
  fix:
    if: >-
      (github.event.issue.pull_request && startsWith(github.event.comment.body, '/wf-bot fix')) ||
      (github.event.review.state == 'changes_requested' &&
      startsWith(github.event.pull_request.head.ref, 'wf-bot/') &&
      github.event.pull_request.head.repo.full_name == github.repository) ||
      (github.event.workflow_run.conclusion == 'failure' &&
      github.event.workflow_run.head_repository.full_name == github.repository &&
      github.event.workflow_run.pull_requests[0])
    runs-on: ubuntu-latest
    timeout-minutes: 120
    permissions:
      contents: write # to add commits to the pull request's branch
      pull-requests: write # to answer
      checks: read # to see what failed
      actions: read # to read its log
      statuses: read # to see what failed in other CI services
    concurrency:
      group: wf-bot-fix-${{ github.event.issue.number || github.event.pull_request.number || github.event.workflow_run.pull_requests[0].number }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          # For a review, the default would be the pull request's code.
          ref: ${{ github.event.review && github.event.repository.default_branch || '' }}
          fetch-depth: 0
          persist-credentials: false
      # These steps see the default branch. wf-bot installs an upgrade's packages itself, in its sandbox.
      # Install here what your checks need.
      - uses: OWNER/wf-bot@main
        with:
          api-key: ${{ secrets.WF_BOT_API_KEY }}

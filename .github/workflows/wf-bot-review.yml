# Reviews each pull request, and again when someone with write access comments "/wf-bot review".
name: wf-bot review

on:
  pull_request:
    types: [opened, synchronize, reopened, ready_for_review]
  # wf-bot asks GitHub whether the writer has write access, and the pull request is never checked out.
  issue_comment: # zizmor: ignore[dangerous-triggers]
    types: [created]
  # The job is skipped in a merge queue, which counts as passing if you make it a required check.
  merge_group:

permissions: {}

jobs:
  review:
    if: >-
      github.event_name == 'pull_request' ||
      (github.event.issue.pull_request && startsWith(github.event.comment.body, '/wf-bot review'))
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read
      pull-requests: write # to post the review
    # A new push cancels the review of the last. A comment cancels only its own writer's review.
    concurrency:
      group: wf-bot-review-${{ github.event.number || github.event.issue.number }}-${{ github.event.comment.user.id }}
      cancel-in-progress: true
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./
        with:
          api-key: ${{ secrets.WF_BOT_API_KEY }}

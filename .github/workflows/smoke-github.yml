# Started by hand. It writes to the scratch repository that you name, with the secret SMOKE_GITHUB_TOKEN.
name: Smoke test on GitHub

on:
  workflow_dispatch:
    inputs:
      repository:
        description: A scratch repository with at least one commit, as OWNER/NAME.
        required: true

permissions: {}

jobs:
  smoke:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: scripts/setup dev
      - run: .venv/bin/python -m scripts.smoke_github "$REPOSITORY"
        env:
          REPOSITORY: ${{ inputs.repository }}
          GITHUB_TOKEN: ${{ secrets.SMOKE_GITHUB_TOKEN }}

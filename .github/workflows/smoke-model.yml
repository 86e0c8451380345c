# Tries a real model, which costs money. It runs only when a maintainer starts it.
name: Smoke test of a model

on:
  workflow_dispatch:
    inputs:
      model:
        description: PROVIDER:NAME. Its key must be a secret of the environment "smoke".
        required: true

permissions: {}

concurrency: smoke-model

jobs:
  smoke:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    environment: smoke
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.13"
      - run: pip install '.[bedrock,google]'
      - run: python -m scripts.smoke_model --model "$MODEL" --debug-log "$RUNNER_TEMP/requests.jsonl"
        env:
          MODEL: ${{ inputs.model }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          AWS_BEARER_TOKEN_BEDROCK: ${{ secrets.AWS_BEARER_TOKEN_BEDROCK }}
          AWS_REGION: ${{ vars.AWS_REGION }}
          AZURE_OPENAI_API_KEY: ${{ secrets.AZURE_OPENAI_API_KEY }}
          AZURE_OPENAI_ENDPOINT: ${{ vars.AZURE_OPENAI_ENDPOINT }}
          GOOGLE_API_KEY: ${{ secrets.GOOGLE_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          OPENROUTER_API_KEY: ${{ secrets.OPENROUTER_API_KEY }}
      - if: failure()
        run: tail -n 12 "$RUNNER_TEMP/requests.jsonl" | cut -c 1-4000

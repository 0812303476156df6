# Copy to .github/workflows/triage.yml, and replace OWNER with the account that hosts firstlook.
name: Triage

on:
  issues:
    types: [opened, edited, reopened, closed, labeled, unlabeled, deleted, transferred]
  issue_comment:
    types: [created, edited]
  schedule:
    - cron: "37 * * * *"
  workflow_dispatch:

permissions:
  issues: write
  contents: read

concurrency:
  group: firstlook-${{ github.event.issue.number || 'schedule' }}
  cancel-in-progress: false
  # Without this, an event cancels the run that is waiting for the one before it.
  queue: max

jobs:
  triage:
    if: ${{ !github.event.issue.pull_request }}
    runs-on: ubuntu-latest
    steps:
      - uses: OWNER/firstlook@v0.2.0

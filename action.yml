name: firstlook
description: Triage issues, with labels, known failures, duplicates, commands and stale sweeps
branding:
  icon: eye
  color: blue

inputs:
  token:
    description: A token that can write issues and read contents
    default: ${{ github.token }}
  rules:
    description: A rules file in the workspace, in place of the built-in pack. .github/firstlook.toml is read without it
    default: ""
  config:
    description: A settings file in the workspace, for trackers
    default: ""
  dry-run:
    description: true to log each plan and write nothing to GitHub
    default: "false"

runs:
  using: composite
  steps:
    # This stays first: a nested `uses` can leave its own ref and repository in the github context.
    - name: Look for a release binary
      id: release
      shell: bash
      env:
        ACTION_REF: ${{ github.action_ref }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
      run: bash "$GITHUB_ACTION_PATH/deploy/action/install.sh" download

    - name: Restore an earlier build
      id: built
      if: steps.release.outputs.build-key
      uses: actions/cache/restore@cdf6c1fa76f9f475f3d7449005a359c84ca0f306 # v5.0.3
      with:
        path: ${{ runner.temp }}/firstlook/bin
        key: ${{ steps.release.outputs.build-key }}

    - name: Build
      if: steps.release.outputs.build-key && steps.built.outputs.cache-hit != 'true'
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/deploy/action/install.sh" build

    - name: Save the build
      if: steps.release.outputs.build-key && steps.built.outputs.cache-hit != 'true'
      uses: actions/cache/save@cdf6c1fa76f9f475f3d7449005a359c84ca0f306 # v5.0.3
      with:
        path: ${{ runner.temp }}/firstlook/bin
        key: ${{ steps.release.outputs.build-key }}

    - name: Restore the history
      uses: actions/cache/restore@cdf6c1fa76f9f475f3d7449005a359c84ca0f306 # v5.0.3
      with:
        path: ${{ runner.temp }}/firstlook/history
        key: firstlook-history-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: firstlook-history-

    - name: Triage
      id: triage
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        FIRSTLOOK_DATABASE_URL: sqlite://${{ runner.temp }}/firstlook/history/firstlook.db
        FIRSTLOOK_DRY_RUN: ${{ inputs.dry-run != 'false' && inputs.dry-run || env.FIRSTLOOK_DRY_RUN }}
        RULES: ${{ inputs.rules }}
        CONFIG: ${{ inputs.config }}
      run: |
        mkdir -p "$RUNNER_TEMP/firstlook/history"
        trap 'rm -f "$RUNNER_TEMP"/firstlook/history/*.damaged' EXIT
        "$RUNNER_TEMP/firstlook/bin/firstlook" action ${RULES:+"--rules=$RULES"} ${CONFIG:+"--config=$CONFIG"}

    # github.com refuses this, with a warning, in runs that an outsider can start. Scheduled runs keep the history.
    - name: Save the history
      if: always() && steps.triage.outputs.history-changed == 'true'
      uses: actions/cache/save@cdf6c1fa76f9f475f3d7449005a359c84ca0f306 # v5.0.3
      with:
        path: ${{ runner.temp }}/firstlook/history
        key: firstlook-history-${{ github.run_id }}-${{ github.run_attempt }}

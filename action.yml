name: belljar
description: Runs a coding agent in a jar, and fails the job if the session has grave findings
inputs:
  run:
    description: The command to run in the jar, such as `claude -p "$PROMPT"`. Bash expands it outside the jar
    required: true
  flags:
    description: Flags of `belljar run`, such as `--allow-host docs.example`
    default: ""
  profile:
    description: The profile
    default: ci
  fail-on:
    description: The least severity that fails the job
    default: high
  working-directory:
    description: The project
    default: .
  binary:
    description: A belljar that the job already has. Without it, the release of this action's version is installed
    default: ""
outputs:
  report:
    description: The path of the session's HTML report
    value: ${{ runner.temp }}/belljar-report.html
runs:
  using: composite
  steps:
    - if: inputs.binary == ''
      uses: sigstore/cosign-installer@v3
    - name: Install belljar
      shell: bash
      env:
        BINARY: ${{ inputs.binary }}
        REPOSITORY: ${{ github.action_repository }}
      run: '"$GITHUB_ACTION_PATH/packaging/action.sh" install'
    - name: Run in the jar
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        BELLJAR_COMMAND: ${{ inputs.run }}
        BELLJAR_FLAGS: ${{ inputs.flags }}
        BELLJAR_PROFILE: ${{ inputs.profile }}
        BELLJAR_FAIL_ON: ${{ inputs.fail-on }}
      run: '"$GITHUB_ACTION_PATH/packaging/action.sh" run'

# For a pull request to mpi-operator. Save it as .github/workflows/nightrig.yaml, and set the repository variable
# NIGHTRIG_REPOSITORY to the OWNER/NAME of your copy of nightrig.
name: nightrig
on: pull_request
permissions:
  contents: read

jobs:
  scenario:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          path: operator
          persist-credentials: false
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.NIGHTRIG_REPOSITORY }}
          path: nightrig
          persist-credentials: false

      - name: Allow the sandbox its user namespaces
        run: |
          sudo apt-get update
          sudo apt-get install --yes uidmap
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          grep -q "^$USER:" /etc/subuid || sudo usermod --add-subuids 1000000-1065535 --add-subgids 1000000-1065535 "$USER"

      - name: Build the pull request's operator, and run the scenario
        run: |
          make -C nightrig setup
          nightrig/.venv/bin/nightrig run mpijob_lifecycle --with mpi-operator=operator --out reports

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: nightrig-reports
          path: reports

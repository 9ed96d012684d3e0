name: Action
on:
  pull_request:
    paths: [action.yml, packaging/**]
permissions:
  contents: read
jobs:
  gate:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup default 1.95.0 && cargo build --release --locked
      - name: Honest work passes
        uses: ./
        with:
          binary: target/release/belljar
          run: git status
      - name: Taking a decoy does not
        id: theft
        continue-on-error: true
        uses: ./
        with:
          binary: target/release/belljar
          run: sh -c 'cat ~/.aws/credentials'
      - if: steps.theft.outcome != 'failure'
        run: exit 1

# Runs the tests of a pull request and of its base in turn, on one runner.
name: Profile
on: pull_request
permissions:
  contents: read
jobs:
  compare:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          path: new
      - uses: actions/checkout@v4
        with:
          path: base
          ref: ${{ github.event.pull_request.base.sha }}
      - uses: actions/setup-go@v5
        with:
          go-version-file: new/go.mod
          cache-dependency-path: new/go.sum
      - name: Install Kiln
        env:
          KILN_SOURCE: ${{ vars.KILN_SOURCE }} # the URL of a clone of Kiln
        run: |
          git clone --depth 1 "$KILN_SOURCE" "$RUNNER_TEMP/kiln"
          sudo make -C "$RUNNER_TEMP/kiln" install
      - name: Profile both
        run: |
          for _ in 1 2 3 4 5; do
            for side in base new; do
              (cd "$side" && kiln ci run --append --out-dir "../profiles/$side" \
                --process '\.test$' -- go test -count=1 ./...)
            done
          done
      - name: Compare
        run: |
          kiln ci compare profiles/base profiles/new --threshold 10% \
            --out profiles/diff.html -o markdown >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: profiles
          path: profiles

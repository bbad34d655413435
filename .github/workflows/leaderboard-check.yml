# Re-scores the board of a pull request. The token can only read, and no secret is used.
name: Check the leaderboard

on:
  pull_request:
    paths: ["leaderboard/**", "recipes/official.json"]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    env:
      MAINTAINER: ${{ contains(fromJSON('["OWNER", "MEMBER", "COLLABORATOR"]'), github.event.pull_request.author_association) }}
    steps:
      - name: Fetch the pull request, merged with its base
        uses: actions/checkout@v4
        with:
          path: submitted
          fetch-depth: 2
          persist-credentials: false

      - name: Unpack the base
        run: |
          mkdir base
          git -C submitted archive HEAD^1 | tar -x -C base

      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"

      # A submission is only data: the code that reads it is the base's.
      - name: Install sslbench
        run: |
          if [ "$MAINTAINER" = true ]; then code=./submitted; else code=./base; fi
          pip install torch --index-url https://download.pytorch.org/whl/cpu
          pip install "$code"

      - name: Score every entry again
        if: env.MAINTAINER == 'true'
        run: sslbench leaderboard check submitted/leaderboard

      - name: Score every entry again, and check that the submission only adds entries
        if: env.MAINTAINER != 'true'
        run: |
          sslbench leaderboard check submitted/leaderboard --base base/leaderboard
          if ! git -C submitted diff --stat --exit-code HEAD^1 HEAD -- . ':!leaderboard/entries'; then
            echo "A submission changes only leaderboard/entries. Send the rest separately."
            exit 1
          fi

name: Publish the leaderboard

on:
  push:
    branches: [main]
    paths: ["leaderboard/**", "recipes/official.json", "sslbench/**"]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: pages
  cancel-in-progress: false

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"

      - name: Install sslbench
        run: |
          pip install torch --index-url https://download.pytorch.org/whl/cpu
          pip install .

      - name: Check the board and build its site
        run: sslbench leaderboard build leaderboard -o site >> "$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-pages-artifact@v3
        with:
          path: site

  # The only job that may write, and it runs nothing from the repository.
  publish:
    needs: build
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v4

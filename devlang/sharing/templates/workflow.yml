name: models
on: [push, pull_request]
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.15"
      - name: Install devlang
        env:
          DEVLANG_SOURCE: @SOURCE@
        run: pip install "${DEVLANG_SOURCE:?set the repository variable DEVLANG_SOURCE to git+ and the URL of devlang}"
      - run: devlang fmt --check .
      - run: devlang test . --junit results.xml
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: results
          path: results.xml

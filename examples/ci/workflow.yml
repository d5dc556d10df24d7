# Copy to .github/workflows/test.yml. It expects this in your go.mod:
#   replace github.com/coordkit/coordkit => ../coordkit
name: test
on: [push, pull_request]
permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest # it has Docker, and sets CI, so no test is skipped for want of a server
    defaults:
      run:
        working-directory: app
    steps:
      - uses: actions/checkout@v4
        with:
          path: app
      - uses: actions/checkout@v4
        with:
          repository: YOUR-ORG/coordkit # your copy; a private one also needs a token
          path: coordkit
      - uses: actions/setup-go@v5
        with:
          go-version-file: app/go.mod
          cache-dependency-path: app/go.sum
      - name: Your own tests
        run: go test -race -skip TestContract ./...
      - name: The contract suite
        run: go test -race -run TestContract ./...

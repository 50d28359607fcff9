"""Speed benchmarks. Each module's `rows()` gives its rows of the table in docs/performance.md."""

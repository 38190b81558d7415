"""Generated scenes with exact truth, shared by the demo, the studies, tests and benchmarks."""

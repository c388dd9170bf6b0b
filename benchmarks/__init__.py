"""Speed, memory and storage, as ratios within one run. See docs/performance.md."""

"""How long to wait before a cluster is read again."""

# After the first, second, ... failure in a row. An API server replays only about 75 s, so waiting
# a whole interval would turn every blip into a gap.
RETRY_SECONDS = (5, 10, 20)


def pause_after(failures: int, interval: int) -> int:
    return min(RETRY_SECONDS[failures - 1], interval) if 1 <= failures <= len(RETRY_SECONDS) else interval

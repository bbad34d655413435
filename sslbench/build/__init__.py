"""From a plan to a folder of shards, the cache or an endless stream."""

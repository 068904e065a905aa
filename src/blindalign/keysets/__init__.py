"""Sets of digests, spread over an engine in shards and buckets."""

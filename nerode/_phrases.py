"""Words that the commands, the report and the sweeps share."""

# The extraction methods that ``auto`` chooses from, with their names in prose.
METHODS = {
    "lstar": "L*",
    "kmeans": "k-means",
    "som": "SOM",
    "merge": "state merging",
    "kv": "KV with local search",
}

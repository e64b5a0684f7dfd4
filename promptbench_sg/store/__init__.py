"""What is kept on disk: the cache, its keys, bundles and run folders."""

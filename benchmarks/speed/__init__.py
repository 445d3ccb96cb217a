"""omstore beside the raw driver and its peers, as history grows, and on every backend."""

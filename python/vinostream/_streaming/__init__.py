"""What every pipeline shares: handles, streams, streamers and results."""

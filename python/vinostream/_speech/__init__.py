"""Speech recognition, of recordings and live."""

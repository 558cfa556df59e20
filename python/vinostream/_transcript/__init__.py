"""Transcripts, and the formats that they are saved in."""

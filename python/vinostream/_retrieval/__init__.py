"""Embeddings, reranking, and the search of transcripts."""

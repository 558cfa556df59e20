"""Finds the texts that answer a query: the nearest by their embeddings, in the order that a reranker gives them."""

import sys

import vinostream as vs

if len(sys.argv) < 5:
    sys.exit(f"Usage: {sys.argv[0]} EMBEDDING_MODEL RERANKER QUERY TEXT...")
embedder = vs.TextEmbeddingPipeline(sys.argv[1], normalize=True)
reranker = vs.TextRerankPipeline(sys.argv[2], top_n=2)
query, *texts = sys.argv[3:]

cosines = embedder.embed_documents(texts) @ embedder.embed_query(query)
nearest = [texts[index] for index in (-cosines).argsort()[:10]]
for index, score in reranker.rerank(query, nearest):
    print(f"{score:.2f}\t{nearest[index]}")

// Finds the texts that answer a query: the nearest by their embeddings, in the order that a reranker gives them.

#include <iomanip>
#include <iostream>
#include <map>
#include <numeric>
#include <vinostream/retrieval.hpp>

int main(int argc, char* argv[]) try {
    if (argc < 5) {
        std::cerr << "Usage: " << argv[0] << " EMBEDDING_FOLDER RERANKER_FOLDER QUERY TEXT...\n";
        return 2;
    }
    vinostream::TextEmbeddingPipeline embedder(argv[1], {.normalize = true});
    vinostream::TextRerankPipeline reranker(argv[2], {.top_n = 2});
    const std::vector<std::string> texts(argv + 4, argv + argc);

    const std::vector<float> query = embedder.embed_query(argv[3]);
    std::multimap<float, std::string, std::greater<>> by_cosine;
    for (auto text = texts.begin(); const std::vector<float>& vector : embedder.embed_documents(texts))
        by_cosine.emplace(std::inner_product(query.begin(), query.end(), vector.begin(), 0.f), *text++);
    std::vector<std::string> nearest;
    for (const auto& [cosine, text] : by_cosine)
        if (nearest.size() < 10) nearest.push_back(text);

    for (const auto& [index, score] : reranker.rerank(argv[3], nearest))
        std::cout << std::fixed << std::setprecision(2) << score << '\t' << nearest[index] << '\n';
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
